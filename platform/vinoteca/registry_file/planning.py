"""Compares a file with the registry. These are pure functions.

The changes are ordered so that, wherever they stop, a model answers with what was live before or
with what the file makes live, and a new plan continues from there.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from registry.contract import releases
from registry.contract.releases import DEFAULT
from vinoteca.cli.client import Json
from vinoteca.registry_file import downloads, pruning
from vinoteca.registry_file.actual import Actual, admitted
from vinoteca.registry_file.changes import (
    ALIAS,
    CHECK,
    CREATE,
    MODEL,
    TEST_SET,
    UPDATE,
    VERSION,
    Change,
)
from vinoteca.registry_file.format import settings
from vinoteca.registry_file.format.schema import ModelEntry, VersionEntry
from vinoteca.registry_file.format.settings import POLICY
from vinoteca.registry_file.ordering import needed_first

Checksums = Mapping[tuple[str, str], str]  # Of the file's test sets, by model and name.


class Plan(NamedTuple):
    changes: list[Change]
    extras: list[Change]  # The deletions that --prune would add.
    warnings: list[str]  # Drift that only a deletion would end.


def plan(
    wanted: Mapping[str, ModelEntry],
    actual: Mapping[str, Actual],
    checksums: Checksums,
    *,
    prune: bool = False,
) -> Plan:
    changes = [
        change
        for name in needed_first({name: model.needs for name, model in wanted.items()})
        for change in _ModelPlan(name, wanted[name], actual.get(name), checksums).changes(prune)
    ]
    deletions = list(pruning.deletions(wanted, actual, prune))
    if prune:
        return Plan(changes + deletions, [], [])
    return Plan(changes, deletions, list(pruning.overrides(wanted, actual)))


class _ModelPlan:
    def __init__(
        self, name: str, wanted: ModelEntry, actual: Actual | None, checksums: Checksums
    ) -> None:
        self.name, self.wanted, self.checksums = name, wanted, checksums
        self.exists = actual is not None
        empty: Json = {"gate": None, "aliases": {}, "live": {}, "file_fields": []}
        self.actual = actual or Actual(settings.DEFAULTS | empty)
        # These two follow the changes that have been planned so far.
        self.current, self.aliases = dict(self.actual.model), self.actual.aliases
        ours = settings.FOR_PIPELINES if wanted.is_pipeline else wanted.values
        self.values = {
            key: value
            for key, value in wanted.values.items()
            if key in ours and key not in self.current["file_fields"]
        }
        self.to_add = [
            number
            for number in sorted(wanted.listed)
            if number not in self.actual.versions or not admitted(self.actual.versions[number])
        ]

    def changes(self, prune: bool) -> Iterator[Change]:
        wanted, actual = self.wanted, self.actual
        yield from self._pin_default(prune)
        yield from self._first_settings()
        # A test set must suit the newest version, so most of them wait for the new versions.
        gate = wanted.gate and wanted.gate.test_set
        early = [name for name in wanted.test_sets if name == gate or not actual.versions]
        yield from self._test_sets(early)

        # Unless something keeps new versions from going live, the one that should goes first.
        guarded = DEFAULT in self.aliases or self.current["require_promotion"]
        first = [number for number in self.to_add if guarded or number in wanted.live]
        rest = [number for number in self.to_add if number not in first]
        exempt = [n for n in self.to_add if wanted.listed[n].admitted and not self.current["gate"]]
        if not guarded and exempt != self.to_add:
            exempt = []
        yield from self._versions([n for n in first if n in exempt])
        if not set(rest) & set(exempt):
            yield from self._set("gate")
        yield from self._versions([n for n in first if n not in exempt])
        yield from self._set(POLICY)
        yield from self._versions(rest)

        yield from self._annotations()
        yield from self._test_sets([name for name in wanted.test_sets if name not in early])
        for alias in sorted(wanted.aliases):
            yield from self._alias(alias, wanted.weights(alias))
        yield from self._set(*self.values)
        yield from self._unmet_settings()

    def _pin_default(self, prune: bool) -> Iterator[Change]:
        """Otherwise each new version would go live until the file's `default` is set."""
        moves = self.to_add or self.values.get(POLICY) != self.current[POLICY]
        live = self.actual.live
        if moves and live and DEFAULT in self.wanted.aliases and DEFAULT not in self.aliases:
            remark = "" if live == self.wanted.live else "while versions are added"
            yield from self._alias(DEFAULT, live, remark)
        elif live and prune and pruning.needs_pin(self.wanted, self.actual):
            yield from self._alias(DEFAULT, live, "until the unlisted versions are deleted")

    def _first_settings(self) -> Iterator[Change]:
        """What new versions are checked with. Whatever would let traffic in comes last."""
        values, remark = dict(self.values), ""
        if self.exists:
            values.pop(POLICY, None)  # It may name a version that is still to come.
        if values.get("gate"):
            del values["gate"]
        if values.get("enabled"):
            del values["enabled"]
        if values.get("require_promotion") is False:
            del values["require_promotion"]
            lone = self.to_add == list(self.wanted.live) and len(self.to_add) == 1
            if self.to_add and not (lone or self.actual.live):
                values["require_promotion"] = True
                remark = "" if self.current["require_promotion"] else _HELD_BACK
        if values.get("stateful") and any(len(to) > 1 for to in self.aliases.values()):
            # The registry refuses to make a model stateful while an alias is split.
            for alias in self.wanted.aliases:
                if not set(self.wanted.weights(alias)) & set(self.to_add):
                    yield from self._alias(alias, self.wanted.weights(alias))
        yield from self._update(values, remark)

    def _set(self, *keys: str) -> Iterator[Change]:
        return self._update({key: self.values[key] for key in keys if key in self.values})

    def _update(self, values: dict[str, Any], remark: str = "") -> Iterator[Change]:
        before = {key: self.current[key] for key in values if self.current[key] != values[key]}
        after = {key: values[key] for key in before}
        self.current |= after
        if not self.exists:
            self.exists = True
            yield Change(self.name, CREATE, MODEL, after=after, remark=remark)
        elif after:
            yield Change(self.name, UPDATE, MODEL, before=before, after=after, remark=remark)

    def _test_sets(self, names: list[str]) -> Iterator[Change]:
        for name in sorted(names):
            present = self.actual.test_sets.get(name)
            if not present or present["checksum"] != self.checksums[self.name, name]:
                path = self.wanted.test_sets[name].path
                yield Change(self.name, UPDATE if present else CREATE, TEST_SET, name, after=path)

    def _versions(self, numbers: list[int]) -> Iterator[Change]:
        named = set(self.wanted.live).union(*map(self.wanted.weights, self.wanted.aliases))
        for number in numbers:
            if present := self.actual.versions.get(number):
                action, after, remark = CHECK, None, f"its status is {present['status']}"
            else:
                action, after, remark = CREATE, _source(self.wanted.listed[number]), ""
            yield Change(self.name, action, VERSION, number, None, after, remark, number in named)

    def _annotations(self) -> Iterator[Change]:
        for number, version in sorted(self.wanted.listed.items()):
            if present := self.actual.versions.get(number):
                before, after = _annotation(version, present)
                if after:
                    yield Change(self.name, UPDATE, VERSION, number, before, after)

    def _alias(self, alias: str, weights: releases.Weights, remark: str = "") -> Iterator[Change]:
        if (before := self.aliases.get(alias)) != weights:
            self.aliases[alias] = weights
            action = UPDATE if before else CREATE
            yield Change(self.name, action, ALIAS, alias, before, weights, remark)

    def _unmet_settings(self) -> Iterator[Change]:
        """A live version whose check failed goes on with older settings than the file has."""
        unchanged = all(self.current[key] == self.actual.model[key] for key in self.values)
        if unchanged and not self.actual.from_config_file:
            for number in self.wanted.live or self.actual.live:
                if number not in self.to_add and self.actual.versions.get(number, {}).get("error"):
                    remark = "it serves with older settings"
                    yield Change(self.name, CHECK, VERSION, number, remark=remark)


_HELD_BACK = "it requires promotion while versions are added"


def _source(version: VersionEntry) -> str:
    if version.url:
        return downloads.shown(version.url)
    if version.hub:
        return f"{version.hub} at {version.revision}" if version.revision else version.hub
    return version.path or version.mlflow or "a pipeline"


def _annotation(version: VersionEntry, present: Json) -> tuple[Json, Json]:
    """The notes, tags and metrics that differ, before and after."""
    given = version.provenance
    before, after = {}, dict[str, Any]()
    for key, text in (("notes", given.notes), ("license", given.license)):
        if text not in (None, present[key]):
            before[key], after[key] = present[key], text
    for key, values in (("tags", given.tags), ("metrics", given.metrics)):
        if changed := {k: v for k, v in values.items() if present[key].get(k) != v}:
            after[key] = changed
            if old := {k: present[key][k] for k in changed if k in present[key]}:
                before[key] = old
    return before, after
