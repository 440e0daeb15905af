"""The headers of a version's GGUF files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inference.engine.errors import LoadError
from registry.errors import Rejected
from registry.importers import gguf_files, gguf_support
from registry.importers.gguf_files import Header


def read_header(first: Path) -> Header:
    """The metadata of a model that can be run, and the tensors of all its parts.

    Also checks that the files are whole: OpenVINO GenAI would run them with weights missing.
    """
    with _as_load_error():
        headers = [_read_part(part) for part in parts(first)]
        gguf_support.require_supported(first.name, headers)
    types = {name: kind for header in headers for name, kind in header.tensor_types.items()}
    return headers[0]._replace(tensor_types=types)


def parts(first: Path) -> list[Path]:
    return [first.with_name(name) for name in gguf_files.part_names(first.name)]


def check_later_parts(first: Path) -> None:
    with _as_load_error():
        for part in parts(first)[1:]:
            _read_part(part)


def _read_part(path: Path) -> Header:
    if not path.is_file():
        raise Rejected(f"'{path.name}' is missing. Upload all the parts together.")
    with path.open("rb") as file:
        header = gguf_files.read(file, path.name)
    if header.file_size > path.stat().st_size:
        raise gguf_files.damaged(path.name)
    return header


@contextmanager
def _as_load_error() -> Iterator[None]:
    try:
        yield
    except Rejected as error:
        raise LoadError(str(error)) from None
