"""Describes a registry as a file, and saves the uploaded files and test sets beside it."""

import tempfile
from pathlib import Path

import msgspec

from registry.contract import gates
from registry.errors import Rejected
from vinoteca.cli.client import Client, Json
from vinoteca.registry_file import actual
from vinoteca.registry_file.actual import Actual, admitted, definition_of
from vinoteca.registry_file.exported_files import ExportedFiles
from vinoteca.registry_file.format import reading, settings, writing
from vinoteca.registry_file.format.mistakes import BadFile
from vinoteca.registry_file.format.schema import ModelEntry, TestSetEntry, VersionEntry


def export(client: Client, path: Path) -> tuple[dict[str, ModelEntry], list[str]]:
    """Returns what was written, and notes on what was not. The file changes last, and at once."""
    earlier = _earlier(path)
    found = actual.read(client)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=path.parent) as scratch:
        listed = [each for model in earlier.values() for each in model.listed.values()]
        files = ExportedFiles(client, path, Path(scratch), found, listed)
        exporter = _Exporter(found, earlier, files)
        models = exporter.models()
        (draft := Path(scratch, "draft")).write_text(writing.to_yaml(models), "utf-8", newline="\n")
        files.commit()
        draft.replace(path.resolve())
    files.remove(_paths(earlier) - _paths(models))
    return models, exporter.notes


def _earlier(path: Path) -> dict[str, ModelEntry]:
    if not (path.exists() and path.stat().st_size):
        return {}
    try:
        return reading.read(path)[0]
    except BadFile as error:
        line, text = error.found[0]
        raise Rejected(
            f"{path} is not replaced, since it is not a valid registry file. Line {line}: {text}"
        ) from None


def _paths(models: dict[str, ModelEntry]) -> set[str]:
    versions = {each.path for model in models.values() for each in model.listed.values()}
    return versions | {each.path for model in models.values() for each in model.test_sets.values()}


class _Exporter:
    def __init__(
        self, found: dict[str, Actual], earlier: dict[str, ModelEntry], files: ExportedFiles
    ) -> None:
        self._found, self._earlier, self._files = found, earlier, files
        self.notes: list[str] = []

    def models(self) -> dict[str, ModelEntry]:
        models = {}
        for name, present in sorted(self._found.items()):
            if present.from_config_file:
                self.notes.append(f"'{name}', which belongs to the server's config file.")
            else:
                models[name] = self._model(name, present)
        return models

    def _model(self, name: str, present: Actual) -> ModelEntry:
        stored, versions = present.model, dict[int, VersionEntry]()
        earlier = self._earlier.get(name, ModelEntry())
        for number, version in present.versions.items():
            if obstacle := self._obstacle(version):
                self.notes.append(f"version {number} of '{name}', which {obstacle}.")
                continue
            versions[number] = entry = self._source(version, earlier.listed.get(number))
            entry.optimized_from, entry.admitted = version["optimized_from"], bool(stored["gate"])
            entry.notes, entry.license = version["notes"] or None, version["license"] or None
            entry.tags = dict(sorted(version["tags"].items()))
            entry.metrics = dict(sorted(version["metrics"].items()))
            if number in present.live and (
                version["error"] or (entry.pipeline and version["warning"])
            ):
                self.notes.append(
                    f"the last good state that version {number} of '{name}' serves with. "
                    f"{version['error'] or version['warning']}"
                )
        model = ModelEntry(gate=gates.parse(stored["gate"]), versions=versions)
        for key in sorted(settings.FOR_PIPELINES if present.is_pipeline else settings.DEFAULTS):
            if stored[key] != settings.DEFAULTS[key]:
                model.settings[key] = msgspec.to_builtins(stored[key], order="sorted")
        if model.settings.get("draft_model", name) not in self._found:
            draft = model.settings.pop("draft_model")
            self.notes.append(f"the draft_model of '{name}', since there is no model '{draft}'.")
        for alias, weights in present.aliases.items():
            if weights.keys() <= versions.keys():
                model.aliases[alias] = weights if len(weights) > 1 else min(weights)
            else:
                self.notes.append(f"the alias {alias} of '{name}', whose version is left out.")
        for key, test_set in sorted(present.test_sets.items()):
            path = self._files.test_set(test_set, earlier.test_sets.get(key), present.test_sets)
            model.test_sets[key] = TestSetEntry(path=path)
        return model

    def _obstacle(self, version: Json) -> str:
        """On another server, such a version would fail, or go live when it should not."""
        if version["admission"] == "held":
            return "is held"
        if not admitted(version):
            return "has failed" if version["error"] else "is not checked yet"
        definition = definition_of(version)
        for name, number in sorted(definition.members) if definition else ():
            member = self._found.get(name)
            if not (member and member.model["enabled"] and number in (0, *member.versions)):
                return f"calls '{name}', and that cannot answer it"
        return ""

    def _source(self, version: Json, earlier: VersionEntry | None) -> VersionEntry:
        if definition := definition_of(version):
            return VersionEntry(pipeline=definition)
        if "revision" in (asked := version["import_options"] or {}):
            return VersionEntry(
                hub=version["source"],
                revision=version["revision"],
                file=asked.get("file", ""),
                weight_format=asked.get("weight_format", ""),
            )
        if earlier and self._files.still_gives(earlier, version):
            keys = ("path", "url", "mlflow", "file", "weight_format", "checksum")
            return VersionEntry(**{key: getattr(earlier, key) for key in keys})
        return VersionEntry(path=self._files.version(version), checksum=version["checksum"])
