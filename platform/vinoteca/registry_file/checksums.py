"""Tells whether files are those of a version in the registry."""

import hashlib
import tempfile
from pathlib import Path

from registry.contract.limits import UPLOAD_BYTES
from registry.errors import Rejected
from registry.importers import Incoming, Limits, Package, build_package
from vinoteca.cli import output
from vinoteca.cli.client import Json


def package(files: list[Incoming], subject: str) -> Package:
    """What the registry would make of the files. It works on links, so that nothing is copied."""
    if not files:
        raise Rejected("There are no files here. Hidden files are left out.")
    with tempfile.TemporaryDirectory() as scratch, output.Steps() as steps:
        steps.show(f"Reading {subject}", log=False)
        links = [Incoming(it.name, Path(scratch, str(n)), True) for n, it in enumerate(files)]
        for link, file in zip(links, files, strict=True):
            link.path.symlink_to(file.path.resolve())
        return build_package(links, Path(scratch), Limits(UPLOAD_BYTES.value))


def of_version(version: Json) -> set[str]:
    """Safetensors have one checksum as they were uploaded, and another once converted."""
    return {version["checksum"], version["uploaded_checksum"]} - {""}


def stated(version: Json, checksum: str) -> bool:
    """Whether this is the version's checksum, or the SHA-256 of its only file."""
    listing = "".join(f"{checksum}  {name}\n" for name in version["files"])
    return not of_version(version).isdisjoint(
        [checksum, hashlib.sha256(listing.encode()).hexdigest()]
    )
