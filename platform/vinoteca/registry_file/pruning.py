"""What the registry holds beyond the file. These are pure functions."""

from collections.abc import Iterator, Mapping

from registry import policy
from registry.contract import releases
from registry.contract.releases import DEFAULT
from vinoteca.cli.client import Json
from vinoteca.registry_file.actual import Actual, admitted
from vinoteca.registry_file.changes import ALIAS, DELETE, MODEL, NOTES, TEST_SET, VERSION, Change
from vinoteca.registry_file.format.schema import ModelEntry, VersionEntry
from vinoteca.registry_file.format.settings import POLICY
from vinoteca.registry_file.ordering import needed_first


def needs_pin(wanted: ModelEntry, actual: Actual) -> bool:
    """Whether a new policy could choose an unlisted version before that is deleted."""
    unlisted = wanted.versions is not None and actual.versions.keys() - wanted.versions
    by_policy = DEFAULT not in {*wanted.aliases, *actual.aliases}
    moves = wanted.values[POLICY] != actual.model[POLICY]
    return bool(unlisted and by_policy and moves and not wanted.values["require_promotion"])


def deletions(
    wanted: Mapping[str, ModelEntry], actual: Mapping[str, Actual], prune: bool
) -> Iterator[Change]:
    """Each goes before whatever it needs. A config file's models are not ours to delete."""
    for name in reversed(needed_first({name: each.needs for name, each in actual.items()})):
        if name in wanted:
            yield from _within(name, wanted[name], actual[name], prune)
        elif not actual[name].from_config_file:
            count = len(actual[name].versions)
            yield Change(name, DELETE, MODEL, remark=f"with {count} version{'s' * (count != 1)}")


def _within(name: str, wanted: ModelEntry, actual: Actual, prune: bool) -> Iterator[Change]:
    aliases = {alias: to for alias, to in actual.aliases.items() if alias not in wanted.aliases}
    default = aliases.pop(DEFAULT, actual.live if prune and needs_pin(wanted, actual) else {})
    for alias, weights in aliases.items():
        yield Change(name, DELETE, ALIAS, alias, before=weights)
    numbers = [] if wanted.versions is None else sorted(actual.versions.keys() - wanted.versions)
    # The live versions go last, so that no other unlisted version takes their place.
    last = [number for number in numbers if number in actual.live]
    yield from (Change(name, DELETE, VERSION, n) for n in numbers if n not in last)
    # A model that requires promotion cannot lose its default.
    if default and not wanted.values["require_promotion"]:
        yield Change(name, DELETE, ALIAS, DEFAULT, before=default)
    yield from (Change(name, DELETE, VERSION, number) for number in last)
    for test_set in sorted(actual.test_sets.keys() - wanted.test_sets):
        yield Change(name, DELETE, TEST_SET, test_set)
    for number in sorted(wanted.listed.keys() & actual.versions):
        if extra := _extra_notes(wanted.listed[number], actual.versions[number]):
            yield Change(name, DELETE, NOTES, number, after=extra)


def _extra_notes(version: VersionEntry, present: Json) -> Json:
    """The body that removes them. An MLflow model brings notes, tags and metrics of its own."""
    if version.mlflow or any(key.startswith("mlflow.") for key in present["tags"]):
        return {}
    extra: Json = {"notes": ""} if present["notes"] and version.notes is None else {}
    for key, listed in (("tags", version.provenance.tags), ("metrics", version.provenance.metrics)):
        if unlisted := sorted(present[key].keys() - listed.keys()):
            extra[key] = dict.fromkeys(unlisted)
    return extra


def overrides(wanted: Mapping[str, ModelEntry], actual: Mapping[str, Actual]) -> Iterator[str]:
    """Names the models where an unlisted version or `default` decides what is live."""
    for name in sorted(wanted.keys() & actual.keys()):
        model, present = wanted[name], actual[name]
        if DEFAULT in model.aliases or not model.live:
            continue
        unlisted = {n: v for n, v in present.versions.items() if n not in model.listed}
        optimized = {n for n, v in unlisted.items() if v["optimized_from"]}
        ready = [*model.live, *(n for n, v in unlisted.items() if admitted(v))]
        newest = max(policy.choose(model.values[POLICY], ready, optimized))
        if (live := present.aliases.get(DEFAULT, {newest: 100})) != model.live:
            cause = "a default alias" if DEFAULT in present.aliases else "a version"
            yield (
                f"'{name}' answers with {releases.describe(live)}, not "
                f"{releases.describe(model.live)}, because of {cause} that the file lacks. Give "
                "the model a default alias in the file, or use --prune."
            )
