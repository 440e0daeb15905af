"""The folder beside an exported registry file. Nothing is written or removed outside it."""

import hashlib
import re
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from registry.errors import Rejected
from registry.importers import Incoming, checksum_of
from registry.importers.folder import relative_path
from registry.test_sets import portable
from vinoteca.cli import output
from vinoteca.cli.client import Client, Json, model_route
from vinoteca.cli.files import files_at
from vinoteca.registry_file import checksums
from vinoteca.registry_file.format.schema import TestSetEntry, VersionEntry

_ATTRIBUTES = (
    "# Versions are known by their checksums, so git must not change line ends.\n* -text\n"
)


def safe_name(name: str, among: Collection[str]) -> str:
    """A file name that is no other's, even where the file system ignores letter case."""
    plain = name.replace("/", "@")
    alone = sum(each.lower() == name.lower() for each in among) == 1
    if alone and re.fullmatch(r"\w([\w.+@-]{0,98}[\w+-])?", plain, re.ASCII):
        return plain
    readable = re.sub(r"\W+", "-", plain).strip("-")[:40]
    return f"{readable}={hashlib.sha256(name.encode()).hexdigest()[:12]}"


class ExportedFiles:
    """Downloads go to `scratch`, and are moved into place by `commit`."""

    def __init__(
        self,
        client: Client,
        file: Path,
        scratch: Path,
        models: Collection[str],
        earlier: Iterable[VersionEntry],
    ) -> None:
        self._client, self._base, self._scratch, self._models = client, file.parent, scratch, models
        self._root = file.with_name(f"{file.stem}.files")
        if self._root == file:
            raise Rejected(f"Name the file {file.stem}.yaml; {file.name} is for its folder.")
        self._checksums = {self._base / each.path: each.checksum for each in earlier}
        self._moves: dict[Path, Path] = {}

    def still_gives(self, earlier: VersionEntry, version: Json) -> bool:
        """Whether a source that someone wrote into the file is still this version's."""
        if not earlier.path:
            return bool(earlier.checksum) and checksums.stated(version, earlier.checksum)
        path = self._base / earlier.path
        inside = path.resolve().is_relative_to(self._root.resolve())
        if path.exists() and not (inside and earlier.checksum == version["checksum"]):
            with suppress(Rejected, OSError):
                found = checksums.package(list(files_at(path)), earlier.path)
                return found.checksum in checksums.of_version(version)
        return False

    def version(self, version: Json) -> str:
        """Returns the path for the file."""
        name, number = version["model"], int(version["version"])
        target = self._target(name, str(number))
        if not (target.is_dir() and checksum_of(target) == version["checksum"]):
            if target.exists() and not self._was_exported(target):
                raise Rejected(
                    f"{target} holds other files than version {number} of '{name}', and they may "
                    "exist nowhere else. Move them away, and export again."
                )
            output.note(f"Downloading {name} version {number}.")
            draft = self._draft(target)
            for file in version["files"]:
                (path := draft / relative_path(file)).parent.mkdir(parents=True, exist_ok=True)
                route = model_route(name, "versions", number, "files") + quote(file)
                self._client.download(route, path)
            if checksum_of(draft) != version["checksum"]:
                raise Rejected(f"The files of {name} version {number} do not have its checksum.")
        return target.relative_to(self._base).as_posix()

    def test_set(self, test_set: Json, earlier: TestSetEntry | None, among: Collection[str]) -> str:
        """Returns the path for the file."""
        if earlier and _holds(self._base / earlier.path, test_set):
            return earlier.path
        name = safe_name(test_set["name"], among) + portable.SUFFIX
        if not _holds(target := self._target(test_set["model"], "test-sets", name), test_set):
            self._client.download(f"test-sets/{test_set['id']}/file/", self._draft(target))
        return target.relative_to(self._base).as_posix()

    def commit(self) -> None:
        for target, draft in self._moves.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.exists():
                shutil.move(target, draft.with_suffix(".old"))
            shutil.move(draft, target)
        if self._moves:
            with suppress(FileExistsError), (self._root / ".gitattributes").open("x") as file:
                file.write(_ATTRIBUTES)

    def remove(self, paths: Iterable[str]) -> None:
        """Removes only what an earlier export could have written."""
        exported = rf"{re.escape(self._root.name)}/[^/]+/(\d+|test-sets/[^/]+\{portable.SUFFIX})"
        for text in paths:
            if re.fullmatch(exported, text) and self._is_inside(path := self._base / text):
                with suppress(OSError):  # Its folders stay unless they are empty.
                    if path.name.endswith(portable.SUFFIX):
                        path.unlink()
                    elif self._was_exported(path):
                        shutil.rmtree(path)
                    for folder in path.relative_to(self._root).parents[:-1]:
                        (self._root / folder).rmdir()

    def _was_exported(self, folder: Path) -> bool:
        """Whether it has the checksum that the earlier file gives it. People add versions here."""
        return folder.is_dir() and checksum_of(folder) == self._checksums.get(folder)

    def _target(self, model: str, *parts: str) -> Path:
        target = self._root.joinpath(safe_name(model, self._models), *parts)
        if not self._is_inside(target):
            raise Rejected(f"{target} leads through a link, so nothing is written there.")
        return target

    def _is_inside(self, path: Path) -> bool:
        return path.resolve() == self._root.resolve() / path.relative_to(self._root)

    def _draft(self, target: Path) -> Path:
        return self._moves.setdefault(target, self._scratch / str(len(self._moves)))


def _holds(path: Path, test_set: Json) -> bool:
    with suppress(Rejected, OSError):
        return bool(portable.checksum_of([Incoming(path.name, path)]) == test_set["checksum"])
    return False
