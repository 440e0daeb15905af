"""The headers of a version's GGUF files."""

from pathlib import Path

from inference.engine.errors import LoadError
from registry.errors import Rejected
from registry.importers import gguf_files, gguf_support
from registry.importers.gguf_files import Header


def read_header(first: Path) -> Header:
    """The metadata of a model that can be run, and the tensors of all its parts.

    Also checks that the files are whole: OpenVINO GenAI would run them with weights missing.
    """
    try:
        headers = [_read_part(part) for part in parts(first)]
        gguf_support.require_supported(first.name, headers)
    except Rejected as error:
        raise LoadError(str(error)) from None
    types = {name: kind for header in headers for name, kind in header.tensor_types.items()}
    return headers[0]._replace(tensor_types=types)


def parts(first: Path) -> list[Path]:
    return [first.with_name(name) for name in gguf_files.part_names(first.name)]


def _read_part(path: Path) -> Header:
    if not path.is_file():
        raise Rejected(f"'{path.name}' is missing. Upload all the parts together.")
    with path.open("rb") as file:
        header = gguf_files.read(file, path.name)
    if header.file_size > path.stat().st_size:
        raise gguf_files.damaged(path.name)
    return header
