"""Reads the config.pbtxt of a Triton model repository. Only the labels are used."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from registry.errors import Rejected, StorageFailed
from registry.importers.folder import relative_path

FILE = "config.pbtxt"
MAX_BYTES = 16 << 20
# These fields need no warning: the model's file and its entry already say the same.
_RESTATED = ("name", "data_type", "dims", "label_filename")

Read = Callable[[str], bytes | None]  # A file's content, or None if there is no such file.


class TritonConfig(NamedTuple):
    labels: dict[str, tuple[str, ...]] = {}  # By output. An empty text marks a class with no label.
    warnings: tuple[str, ...] = ()


def read_config(read: Read) -> TritonConfig:
    """A bad file does not fail the model. An outage is raised, so that the labels are not lost."""
    try:
        if (text := _text(read, FILE)) is None:
            return TritonConfig()
        config, unknown = _parse(text)
    except StorageFailed:
        raise
    except Rejected as error:
        return TritonConfig(warnings=(f"{FILE} is ignored. {error}",))
    labels, warnings = {}, []
    if ignored := [*dict.fromkeys(_ignored(config)), *unknown]:
        warnings.append(
            f"Of {FILE}, only label_filename is used. These are ignored: {', '.join(ignored)}."
        )
    for output in config.output:
        try:
            if output.label_filename:
                labels[output.name] = _labels(read, output.label_filename)
        except StorageFailed:
            raise
        except Rejected as error:
            warnings.append(f"Output {output.name[:100]!r} in {FILE} gets no labels. {error}")
    return TritonConfig(labels, tuple(warnings))


@lru_cache(maxsize=4096)  # Every poll reads every model's file.
def _parse(text: str) -> tuple[Any, list[str]]:
    """Returns the config, and a note if it has unknown fields, such as those of a newer Triton."""
    # Imported here, since they take a while and few models have this file.
    from google.protobuf import text_format
    from tritonclient.grpc.model_config_pb2 import ModelConfig

    try:
        config = text_format.Merge(text, ModelConfig(), allow_unknown_field=True)
    except (text_format.ParseError, RecursionError, ValueError) as error:
        raise Rejected(f"It does not parse: {str(error)[:300]!r}.") from None
    try:
        text_format.Merge(text, ModelConfig())
    except text_format.ParseError as error:
        return config, [f"fields that are not known, the first on line {error.GetLine()}"]
    return config, []


def _ignored(config: Any) -> Iterator[str]:
    for field, value in config.ListFields():
        if field.name in ("input", "output"):
            inner = (each.name for tensor in value for each, _ in tensor.ListFields())
            yield from (f"{field.name}.{name}" for name in inner if name not in _RESTATED)
        elif field.name != "name":
            yield field.name


def _labels(read: Read, name: str) -> tuple[str, ...]:
    """As in Triton, each line's number is its class, so an empty line counts."""
    try:
        path = relative_path(name).as_posix()
    except Rejected:
        raise Rejected(f"{name[:200]!r} is not a path inside the model's folder.") from None
    if (text := _text(read, path)) is None:
        raise Rejected(f"'{path[:200]}' is missing. Put it beside {FILE}.")
    return tuple(line.strip() for line in text.rstrip().split("\n"))


def _text(read: Read, name: str) -> str | None:
    """To detect a file that is too large, `read` must return up to `MAX_BYTES` + 1 bytes."""
    try:
        if (content := read(name)) is None:
            return None
    except OSError as error:
        raise Rejected(f"'{name[:200]}' cannot be read: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise Rejected(f"'{name}' is larger than {MAX_BYTES >> 20} MiB.")
    if b"\0" not in content:
        with suppress(UnicodeError):
            return content.decode("utf-8-sig")
    raise Rejected(f"'{name}' is not UTF-8 text. Save it as such.")


def read_file(path: Path | None) -> bytes | None:
    if not (path and path.is_file()):
        return None
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)
