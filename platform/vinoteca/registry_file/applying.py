"""Carries out a plan through the API."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

from registry.contract import releases
from registry.errors import Rejected, Unreachable
from vinoteca.cli import output
from vinoteca.cli.client import Client, Json, model_route, waiting
from vinoteca.registry_file.changes import (
    ALIAS,
    CHECK,
    CREATE,
    DELETE,
    MODEL,
    TEST_SET,
    VERSION,
    Change,
)
from vinoteca.registry_file.format.schema import ModelEntry
from vinoteca.registry_file.sources import Source, Sources

_DONE = {CREATE: "Created", CHECK: "Checked", DELETE: "Deleted"}


@dataclass
class Executor:
    """A failure stops its own model and the models that need it. The others go on."""

    client: Client
    wanted: Mapping[str, ModelEntry]
    sources: Sources
    timeout: float
    done: list[Change] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    _stopped: set[str] = field(default_factory=set)

    def run(self, changes: Sequence[Change]) -> None:
        additions = [change for change in changes if change.action != DELETE]
        for name in dict.fromkeys(change.model for change in additions):
            if lacking := self.wanted[name].needs & self._stopped:
                self._stopped.add(name)
                self._fail(name, f"It is unchanged, since it needs '{min(lacking)}'.")
            else:
                self._run_model(name, [change for change in additions if change.model == name])
        deletions = [change for change in changes if change.action == DELETE]
        for change in deletions:
            # After a failure, what the file lacks may be all that still serves.
            if not self.failures:
                self._try(change)
        for name in sorted({change.model for change in deletions} & self.wanted.keys()):
            if not self.failures:
                self._settle(name)

    def _run_model(self, name: str, changes: list[Change]) -> None:
        if all(self._try(change) or not change.essential for change in changes):
            self._settle(name)
        else:
            self._stopped.add(name)

    def _try(self, change: Change) -> bool:
        try:
            self._make(change)
        except Rejected as error:
            if isinstance(error, Unreachable) or getattr(error, "status", 0) in (401, 403):
                raise
            self._fail(change.subject, str(error))
            return False
        self.done.append(change)
        output.note(f"{_DONE.get(change.action, 'Updated')} {change.subject}.")
        return True

    def _fail(self, subject: str, reason: str) -> None:
        self.failures.append(f"{subject}: {reason}")

    def _make(self, change: Change) -> None:
        client, name, action = self.client, change.model, change.action
        if change.kind == MODEL:
            if action == CREATE:
                client.post("models/", {"name": name, **change.after})
            elif action == DELETE:
                client.delete(model_route(name), if_unused=True)
            else:
                client.patch(model_route(name), change.after)
        elif change.kind == ALIAS:
            route = model_route(name, "aliases", change.name)
            if action == DELETE:
                client.delete(route)
            else:
                client.put(route, {"versions": releases.write(change.after)})
        elif change.kind == TEST_SET:
            if action == DELETE:
                for each in client.all("test-sets/", model=name):
                    if each["name"] == change.name:
                        client.delete(f"test-sets/{each['id']}/")
            else:
                files = self.sources.test_sets[name, change.name]
                client.upload("test-sets/", files, model=name, name=change.name)
        elif change.kind == VERSION and action in (CREATE, CHECK):
            (self._add if action == CREATE else self._retry)(name, change.name)
            version = waiting.checked(client, name, change.name, self.timeout)
            if version["admission"]:
                raise Rejected(f"It is held. {version['hold_reason']}")
            if not version["kind"]:
                raise Rejected(version["error"])
        elif change.kind == VERSION and action == DELETE:
            client.delete(model_route(name, "versions", change.name))
        else:
            client.patch(model_route(name, "versions", change.name), change.after)

    def _add(self, name: str, number: int) -> None:
        listed = self.wanted[name].listed
        version, source = listed[number], self.sources.versions.get((name, number), Source())
        own, run = version.provenance, source.provenance
        said: Json = {"notes": own.notes or run.notes, "license": own.license}
        said = {key: text for key, text in said.items() if text}
        entries = {"tags": {**run.tags, **own.tags}, "metrics": {**run.metrics, **own.metrics}}
        if version.pipeline:
            definition = msgspec.to_builtins(version.pipeline)
            route = "pipelines/" + model_route(name).removeprefix("models/")
            self.client.put(route, definition, version=number)
            if said or any(entries.values()):
                self.client.patch(model_route(name, "versions", number), said | entries)
            return
        fields = said | {"version": number, "weight_format": version.weight_format}
        if version.hub:
            # A branch keeps its name in the version, so that a later run can recognize it.
            order = {"source": version.hub, "revision": version.revision, "file": version.file}
            self.client.pull(name=name, **order, **fields, **entries)
            return
        if (original := listed.get(version.optimized_from or 0)) and original.hub:
            fields |= {"source": original.hub, "revision": original.revision}
        self.client.upload(
            model_route(name, "versions"),
            source.files,
            paths=[file.name for file in source.files],
            checksum=source.checksum,  # In case the files have changed since they were read.
            optimized_from=version.optimized_from,
            **fields,
            **{key: json.dumps(values) for key, values in entries.items()},
        )

    def _retry(self, name: str, number: int) -> None:
        """The cause of a failure may have been the machine, or settings that have changed since."""
        version = self.client.get(model_route(name, "versions", number))
        if version["error"] and not version["pipeline"]:
            jobs = self.client.all("jobs/", model=name, version=number)
            latest = next((job for job in jobs if job["kind"] in ("import", "warm")), None)
            if latest and latest["state"] in ("failed", "stopped"):
                self.client.post(f"jobs/{latest['id']}/retry/")

    def _settle(self, name: str) -> None:
        """Waits until what is live, and what the aliases name, serves with the new settings."""
        try:
            model = waiting.settled(self.client, name, self.timeout)
        except Unreachable:
            raise
        except Rejected as error:
            self._fail(name, str(error))
            self._stopped.add(name)
            return
        numbers = {*model["live"]}.union(*model["aliases"].values()) if model["enabled"] else ()
        for number in sorted(numbers, key=int):
            version = self.client.get(model_route(name, "versions", number))
            if version["error"] or version["status"] == "failed":
                self._fail(f"{name} version {number}", version["error"] or version["detail"])
                self._stopped.add(name)
