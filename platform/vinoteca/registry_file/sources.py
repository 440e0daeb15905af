"""Fetches and verifies what a file's versions and test sets come from, before any change."""

import hashlib
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from registry.contract.provenance import Provenance
from registry.errors import Rejected
from registry.importers import Incoming
from registry.importers.formats import PRETRAINED
from registry.test_sets import portable
from registry.test_sets.limits import check_size
from registry.test_sets.reading import read_examples
from vinoteca.cli import mlflow_models
from vinoteca.cli.client import Client, Json, Refused
from vinoteca.cli.files import files_at
from vinoteca.registry_file import checksums, downloads
from vinoteca.registry_file.actual import Actual
from vinoteca.registry_file.conflicts import NEW_NUMBER
from vinoteca.registry_file.format.mistakes import Mistakes, quoted
from vinoteca.registry_file.format.schema import ModelEntry, VersionEntry


@dataclass
class Source:
    """The files of a version that is to be uploaded."""

    files: list[Incoming] = field(default_factory=list)
    checksum: str = ""
    provenance: Provenance = field(default_factory=Provenance)  # An MLflow run's.


class Sources:
    """What is fetched lasts until `stack` closes."""

    def __init__(self, mistakes: Mistakes, stack: ExitStack) -> None:
        self._mistakes, self._stack = mistakes, stack
        self.versions: dict[tuple[str, int], Source] = {}
        self.test_sets: dict[tuple[str, str], list[Incoming]] = {}
        self.checksums: dict[tuple[str, str], str] = {}  # Of the test sets.

    def gather(
        self, client: Client, wanted: Mapping[str, ModelEntry], actual: Mapping[str, Actual]
    ) -> None:
        """Raises `BadFile`. Paths go first, so that a misspelt one costs no download."""
        for name, model in wanted.items():
            for test_set in model.test_sets:
                with self._mistakes.at("models", name, "test_sets", test_set, "path"):
                    self._read_test_set(name, model, test_set)
        for keys in (("path", "hub"), ("url", "mlflow")):
            for name, model in wanted.items():
                for number, version in model.listed.items():
                    if version.source in keys:
                        present = actual[name].versions.get(number) if name in actual else None
                        self._read_version(client, name, number, version, present)
            self._mistakes.raise_any()

    def _read_test_set(self, name: str, model: ModelEntry, test_set: str) -> None:
        path = self._located(model.test_sets[test_set].path)
        if path.is_dir():
            raise Rejected("A test set is one file. Put a folder of images into a zip.")
        self.test_sets[name, test_set] = files = [Incoming(path.name, path)]
        self.checksums[name, test_set] = portable.checksum_of(files)
        labelled = [each.expected is not None for each in read_examples(files)]
        if not labelled:
            raise Rejected(f"{path.name} holds no example.")
        check_size(len(labelled), 0)
        gated = model.gate and model.gate.test_set == test_set and model.gate.needs_labels
        if gated and not any(labelled):
            raise Rejected(f"The gate needs labels, and {path.name} has none.")

    def _read_version(
        self, client: Client, name: str, number: int, version: VersionEntry, present: Json | None
    ) -> None:
        place = ("models", name, "versions", number)
        with self._mistakes.at(*place, version.source):
            if version.hub:
                if not present:
                    _find_on_hub(client, name, version)
                return
            if present and not version.path and checksums.stated(present, version.checksum):
                return
            source, own = self._fetch(version)
            package = checksums.package(source.files, f"{name} version {number}")
            source.checksum = package.checksum
            if version.weight_format and package.format != PRETRAINED:
                raise Rejected(f"A weight_format is for safetensors, and this is {package.format}.")
            if version.checksum not in ("", own, _of_one_file(source, version), source.checksum):
                text = f"The files do not match this checksum. Theirs is {own or source.checksum}."
                self._mistakes.add((*place, "checksum"), text)
            elif present and source.checksum not in checksums.of_version(present):
                raise Rejected(
                    f"The registry's version {number} of '{name}' has other files. {NEW_NUMBER}"
                )
            self.versions[name, number] = source

    def _fetch(self, version: VersionEntry) -> tuple[Source, str]:
        """Also returns a download's own SHA-256."""
        if version.url:
            target = Path(self._stack.enter_context(tempfile.TemporaryDirectory()), "download")
            own = downloads.fetch(version.url, target)
            return Source([Incoming(_download_name(version), target)]), own
        is_uri = version.mlflow.startswith(("models:/", "runs:/"))
        given = version.mlflow if is_uri else str(self._located(version.path or version.mlflow))
        if mlflow_models.recognizes(given):
            found = self._stack.enter_context(mlflow_models.read(given))
            said = Provenance(found.notes or None, found.tags, found.metrics)
            return Source(found.files, provenance=said), ""
        if version.mlflow:
            raise Rejected("Give models:/name/3, models:/name@alias or an MLflow model's folder.")
        return Source(list(files_at(Path(given)))), ""

    def _located(self, text: str) -> Path:
        path = self._mistakes.path.parent / text.replace("\\", "/")
        if not (path.is_file() or path.is_dir()):
            raise Rejected(f"There is no {quoted(text)}. A path starts at this file's folder.")
        return path


def _find_on_hub(client: Client, name: str, version: VersionEntry) -> None:
    """The registry asks the hub, since the token that counts is the registry's."""
    order = {"source": version.hub, "revision": version.revision, "file": version.file}
    try:
        client.post(
            "pulls/",
            order | {"name": name, "weight_format": version.weight_format, "dry_run": True},
        )
    except Refused as error:
        if error.status != 403:  # A key that only reads may still look for drift.
            raise


def _download_name(version: VersionEntry) -> str:
    return version.file or downloads.file_name(version.url)


def _of_one_file(source: Source, version: VersionEntry) -> str:
    """What `sha256sum` prints, if the version is a single file and has not matched otherwise."""
    if len(source.files) > 1 or version.url or version.checksum in ("", source.checksum):
        return ""
    with source.files[0].path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
