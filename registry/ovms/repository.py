"""Finds the versions under a `base_path`, from the files' names, sizes and times."""

import hashlib
import os
import re
import uuid
from collections.abc import Collection
from functools import partial
from pathlib import Path, PurePosixPath

import msgspec

from registry.errors import Rejected
from registry.importers import formats
from registry.importers.folder import is_clutter
from registry.ovms import local, onnx_data, remote, triton_config
from registry.ovms.local import MAX_FILES
from registry.ovms.model_files import pick_model
from registry.ovms.remote import Stats

_NAMESPACE = uuid.UUID("5f0f6f5e-7a53-4c0b-9a43-76696e6f7465")


class Listing(msgspec.Struct, frozen=True, kw_only=True):
    """One version's folder at one moment. Versions store this as JSON."""

    place: str
    files: dict[str, int]
    stamp: str  # A digest that changes whenever a file changes.
    entry: str = ""
    format: str = ""
    fault: str = ""  # Why no model file was found.
    labels: dict[str, tuple[str, ...]] = {}  # By output, from a config.pbtxt above the folder.


class _NoVersionFolders(Rejected):
    """The path holds a model's files directly, instead of numbered folders."""


def list_versions(base_path: str) -> tuple[dict[int, Listing], list[str]]:
    """Each version, and warnings about what else is there."""
    if remote.is_url(base_path):
        folders = remote.folders(base_path)
    elif Path(base_path).is_file():
        return {1: list_one(base_path)}, []
    else:
        with os.scandir(base_path) as children:
            names = [child.name for child in children if child.is_dir()]
        folders = {n: local.version_files(Path(base_path, n)) if _number(n) else {} for n in names}
    loose = folders.pop("", {})
    versions: dict[int, Listing] = {}
    others = []
    for name in sorted(folders, key=lambda name: (len(name), name)):  # 1 comes before 01.
        if (number := _number(name)) and number not in versions:
            versions[number] = _listing(f"{base_path.rstrip('/')}/{name}", folders[name])
        elif not is_clutter(PurePosixPath(name)):
            others.append(_printable(name))
    if not versions:
        own = _listing(base_path, loose) if remote.is_url(base_path) else list_one(base_path)
        if not own.fault:
            shown = "a SavedModel" if own.format == formats.SAVED_MODEL else own.entry
            raise _NoVersionFolders(
                f"{base_path} holds {shown} itself, and no numbered folder. Name the folder that "
                f"has the versions in it, or move the model's files into {base_path}/1."
            )
    warnings = [f"'{name}' in {base_path} is not a version's folder." for name in others]
    triton = triton_config.read_config(partial(_read_beside, base_path, folders | {"": loose}))
    versions = {number: _labelled(each, triton.labels) for number, each in versions.items()}
    return versions, [*warnings, *triton.warnings]


def _read_beside(base_path: str, folders: dict[str, Stats], name: str) -> bytes | None:
    """Reads a file beside the version folders. If the exact name is missing, case is ignored."""
    if remote.is_url(base_path):
        stats = {
            f"{top}/{n}".lstrip("/"): s for top, own in folders.items() for n, s in own.items()
        }
        found = _spelling(name, stats)
        most = triton_config.MAX_BYTES + 1
        return remote.head(base_path, found, most, stats[found]) if found else None
    exact = Path(base_path, name)
    found = name if exact.is_file() else _spelling(name, os.listdir(base_path))  # noqa: PTH208
    return triton_config.read_file(Path(base_path, found)) if found else None


def _spelling(name: str, names: Collection[str]) -> str:
    alike = (each for each in sorted(names) if each.lower() == name.lower())
    return name if name in names else next(alike, "")


def _labelled(listing: Listing, labels: dict[str, tuple[str, ...]]) -> Listing:
    if not labels:
        return listing
    stamp = hashlib.sha256(ascii([listing.stamp, labels]).encode()).hexdigest()
    return msgspec.structs.replace(listing, labels=labels, stamp=stamp)


def list_one(place: str) -> Listing:
    """For a model with no version folders: a single file, or the folder that a graph names."""
    path = Path(place)
    if path.is_file():
        root, only = path.parent, path.name
        stem = re.sub(r"-\d{5}-of-\d{5}$", "", path.stem).lower()
        own = rf"{re.escape(stem)}(-\d{{5}}-of-\d{{5}})?\..+|mapping_config\.json"
        beside = local.model_files(root, deep=False).items()
        stats = {name: stat for name, stat in beside if re.fullmatch(own, name.lower())}
    else:
        os.scandir(path).close()
        root, only, stats = path, "", dict(local.model_files(path))
    listing = _listing(str(root), stats, only)
    if listing.format != formats.ONNX or (entry := listing.entry) not in stats:
        return listing
    weights = onnx_data.external_files(root / entry, stats[entry])
    stats.update(local.stats(root, (str(PurePosixPath(entry).parent / name) for name in weights)))
    return _listing(str(root), stats, only or entry)


def is_bare(path: str) -> bool:
    """Whether the path is a folder that holds a model directly, and no version folder."""
    try:
        if not remote.is_url(path):
            list_versions(path)
    except (_NoVersionFolders, OSError) as error:
        return isinstance(error, _NoVersionFolders)
    return False


def folder_id(name: str, number: int) -> uuid.UUID:
    """The id is the same on every start, so that a compile cache can outlive its data folder."""
    return uuid.uuid5(_NAMESPACE, f"{name} {number}")


def _number(name: str) -> int:
    return int(name) if re.fullmatch(r"[0-9]{1,18}", name) else 0


def _listing(place: str, stats: Stats, only: str = "") -> Listing:
    stats = {name: stats[name] for name in sorted(stats) if not is_clutter(PurePosixPath(name))}
    stamp = hashlib.sha256(ascii([place, only, stats]).encode()).hexdigest()
    files = {name: size for name, (size, _) in stats.items() if _printable(name) == name}
    try:
        if len(files) > MAX_FILES:
            raise Rejected(f"It holds more than {MAX_FILES:,} files.")
        entry, kind = pick_model([only] if only else files)
    except Rejected as error:
        return Listing(place=place, files={}, stamp=stamp, fault=f"Cannot use {place}. {error}")
    return Listing(place=place, files=files, stamp=stamp, entry=entry, format=kind)


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()
