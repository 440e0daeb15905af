"""Reads a model's files into a graph. A failure is a `LoadError` that says what to do."""

import re
import tempfile
from contextlib import suppress
from pathlib import Path

from inference.engine.errors import LoadError, Unsupported
from inference.engine.graph.extensions import core_for
from inference.engine.graph.onnx_files import declared, outline, refusals, text_operations
from inference.engine.graph.signatures import Corrections
from inference.engine.runtime import explain, ov
from registry.contract.specs import Source
from registry.importers.folder import mentions

_WITH_TOKENIZERS = "vinoteca_tokenizers"  # Marks a graph for the core that can compile it.
_UNKNOWN_OPERATION = re.compile(r"conversion|unsupported", re.I)
_EXTERNAL_DATA = re.compile(r"externally stored data in file \((.+?), offset")
_WEIGHTS = {".xml": ".bin", ".pdmodel": ".pdiparams"}
_IN_MEMORY = "*/_ORT_MEM_ADDR_/*"  # As the location of ONNX external data.


def read_graph(source: Source) -> ov.Model:
    """By path, never from bytes: only then is ONNX external data kept inside the folder."""
    refuse_addresses(Path(source.path))
    for tokenizers in (False, True):  # Few models need that library, so it is the second try.
        core = core_for(source, tokenizers=tokenizers)
        try:
            model = _read_in_place(core, source) if source.place else core.read_model(source.path)
        except Exception as error:  # The frontends raise types of their own.
            failure = error
            if not _UNKNOWN_OPERATION.search(explain(error)):
                break
        else:
            if tokenizers:
                model.set_rt_info("yes", _WITH_TOKENIZERS)
            _compare_with_file(model, Path(source.path)).attach(model)
            return model
    path = Path(source.path)
    raise Unsupported(_onnx_obstacle(path, failure) or _unreadable(path, explain(failure)))


def _compare_with_file(model: ov.Model, path: Path) -> Corrections:
    if not outline.is_onnx(path):
        return Corrections()
    try:
        with outline.opened(path) as graph:
            if fault := text_operations.mistranslation(model, graph):
                raise Unsupported(f"OpenVINO would give wrong results for '{path.name}'. {fault}")
            return declared.restore_inputs(model, graph)
    except (OSError, ValueError) as error:  # Someone is overwriting the file.
        raise LoadError(_unreadable(path, str(error))) from None


def _onnx_obstacle(path: Path, error: Exception) -> str:
    if not outline.is_onnx(path) or _EXTERNAL_DATA.search(str(error)):
        return ""
    with suppress(OSError, ValueError), outline.opened(path) as graph:
        if obstacle := refusals.obstacle(graph, explain(error, whole=True)):
            return f"OpenVINO cannot convert '{path.name}'. {obstacle}"
    return ""


def refuse_addresses(path: Path) -> None:
    """OpenVINO would copy such weights out of this process's memory, from any address. It knows
    ONNX by its content, so the file's name proves nothing."""
    with suppress(OSError):  # It is a folder, or OpenVINO cannot read it either.
        if mentions(path, _IN_MEMORY):
            raise LoadError(
                f"'{path.name}' gives a memory address as the place of its weights. Export it "
                "again, with its weights inside it or in a file beside it."
            )


def core_that_read(model: ov.Model, source: Source) -> ov.Core:
    return core_for(source, tokenizers=model.has_rt_info(_WITH_TOKENIZERS))


def _read_in_place(core: ov.Core, source: Source) -> ov.Model:
    """Reads files in a user's own folder, without mmap. Mapped weights would change with their
    file, and truncating the file would kill the process."""
    path, config = Path(source.path), {"ENABLE_MMAP": False}
    spelled = _usual_spellings(path)
    # ONNX is known by its content. Only by its real path is external data kept to its folder.
    if path.suffix.lower() == ".onnx" or all(name == file.name for name, file in spelled.items()):
        return core.read_model(path, config=config)
    with tempfile.TemporaryDirectory() as links:
        for name, file in spelled.items():
            Path(links, name).symlink_to(file.absolute())
        entry = links if path.is_dir() else Path(links, next(iter(spelled)))
        return core.read_model(entry, config=config)


def _usual_spellings(path: Path) -> dict[str, Path]:
    """The model's files, under the exact names by which OpenVINO looks for them."""
    if path.is_dir():
        return {part.name.lower(): part for part in path.iterdir()}
    files = {path.stem + path.suffix.lower(): path}
    if suffix := _WEIGHTS.get(path.suffix.lower()):
        wanted = path.stem + suffix
        found = [other for other in path.parent.iterdir() if other.name.lower() == wanted.lower()]
        if found:
            files[wanted] = min(found, key=lambda other: (other.name != wanted, other.name))
    return files


def _unreadable(path: Path, reason: str) -> str:
    name = "the SavedModel" if path.is_dir() else f"'{path.name}'"
    reason = reason.replace(f"{path.parent}/", "")
    if external := _EXTERNAL_DATA.search(reason):
        return (
            f"{name} keeps its weights in '{external[1]}', which is missing, cut off or outside "
            "the model's folder. Upload the two files together."
        )
    if path.is_dir() and "VarHandleOp" in reason and not (path / "variables").exists():
        return "The SavedModel's variables/ folder is missing. Upload the model's whole folder."
    if _UNKNOWN_OPERATION.search(reason):
        return (
            f"OpenVINO cannot convert {name}, which has an operation or a type that it lacks. "
            f"Export the model without that. OpenVINO said: {reason}"
        )
    return (
        f"OpenVINO could not read {name}, so one of its files is probably missing, cut off or "
        f"damaged. Copy or export the model again, then upload all of it. OpenVINO said: {reason}"
    )
