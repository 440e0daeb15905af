"""From uploaded files to examples."""

import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from registry.contract import json_files
from registry.contract.examples import Body, Example, File
from registry.errors import Rejected
from registry.importers import Incoming
from registry.importers.folder import is_clutter
from registry.test_sets import portable
from registry.test_sets.arrays import read_npz
from registry.test_sets.limits import MAX_BYTES, check_size
from registry.test_sets.tables import read_table

_MEDIA = (
    *(".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"),
    *(".wav", ".mp3", ".flac", ".ogg", ".m4a"),
)
_FORMS = "JSON Lines, a CSV, an .npz, or a zip of images in folders that are named by label"


def read_examples(files: Iterable[Incoming]) -> Iterator[Example]:
    """Raises `Rejected`, naming the file and the row."""
    for file in files:
        name = file.name.encode(errors="replace").decode()[:200]
        try:
            check_size(0, file.path.stat().st_size)
            yield from _read(name, file.path)
        except Rejected as error:
            raise Rejected(f"{name}: {error}") from None
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise Rejected(f"{name} is damaged, encrypted or packed unusually: {error}") from None


def _read(name: str, path: Path) -> Iterable[Example]:
    suffix = PurePosixPath(name).suffix.lower()
    if suffix in (".jsonl", ".ndjson", ".json"):
        return _lines(_text(path))
    if suffix in (".csv", ".tsv", ".txt"):
        return read_table(_text(path))
    if suffix == portable.SUFFIX:
        return portable.read_lines(_text(path))
    if suffix == ".npz":
        return read_npz(path)
    if suffix == ".zip":
        return _folders(path)
    if suffix in _MEDIA:
        return [Example(name, File(path.read_bytes()))]
    if suffix in (".xlsx", ".xls", ".ods"):
        raise Rejected("Save the sheet as 'CSV UTF-8'.")
    raise Rejected(f"A test set is {_FORMS}. A pickle is never opened.")


def _text(path: Path) -> str:
    content = path.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        row = len((content[: error.start] + b".").splitlines())
        raise Rejected(f"Row {row} is not UTF-8. Save the file as 'CSV UTF-8' or UTF-8.") from None


def _lines(text: str) -> Iterator[Example]:
    if text.lstrip().startswith("["):
        rows: Iterable[tuple[int, Any]] = enumerate(json_files.parse(text, "It"), 1)
    else:
        lines = enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1)
        rows = ((n, json_files.parse(line, f"Row {n}")) for n, line in lines if line.strip())
    for number, row in rows:
        if not (isinstance(row, dict) and isinstance(row.get("request"), dict)):
            raise Rejected(f'Row {number} is not of the form {{"request": {{…}}, "expected": …}}.')
        if unknown := row.keys() - {"request", "expected", "id"}:
            raise Rejected(f"Row {number} has {min(unknown)[:50]!a}. Name the answer 'expected'.")
        fields = {key: value for key, value in row["request"].items() if key != "model"}
        yield Example(f"Row {number}", Body(fields), row.get("expected"))


def _folders(path: Path) -> Iterator[Example]:
    """A file's label is the folder that it is in."""
    with zipfile.ZipFile(path) as archive:
        named = {PurePosixPath(m.filename.replace("\\", "/")): m for m in archive.infolist()}
        media = {p: m for p, m in named.items() if p.suffix.lower() in _MEDIA and not is_clutter(p)}
        if not media:
            raise Rejected("It holds no image or audio file. Upload a CSV or JSON Lines unpacked.")
        check_size(len(media), sum(member.file_size for member in media.values()))
        folders = {name.parent for name in media}
        # One folder around everything is only wrapping.
        outer = PurePosixPath(*_common(folder.parts for folder in folders))
        if len(folders) > 1 and outer in folders:
            loose = next(name for name in media if name.parent == outer)
            raise Rejected(f"{str(loose)[:200]!a} is in no label's folder, unlike the others.")
        for name in sorted(media):
            with archive.open(media[name]) as member:
                content = member.read(MAX_BYTES + 1)
            label = name.parent.name if len(folders) > 1 else None
            yield Example(str(name.relative_to(outer))[-200:], File(content), label)


def _common(paths: Iterable[tuple[str, ...]]) -> Iterator[str]:
    for parts in zip(*paths, strict=False):
        if len(set(parts)) > 1:
            return
        yield parts[0]
