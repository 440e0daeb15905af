"""A variant is a version's folder with some of its graphs replaced."""

import json
import shutil
import uuid
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from inference.engine.graph.onnx_files import outline
from inference.engine.runtime import ov
from inference.engine.side_files import ONNX_METADATA
from registry.contract.specs import Source
from registry.importers import text_files
from registry.importers.folder import files_in, mentions


class Variant(NamedTuple):
    description: str
    graphs: dict[Path, ov.Model]  # By the file that each replaces.


def write(variant: Variant, original: Source, folder: Path) -> Source:
    root = Path(original.root)
    for name in original.files:
        if not any(_is_part_of(root / name, graph) for graph in variant.graphs):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(root / name, folder / name)
    for path, graph in variant.graphs.items():
        (target := folder / _ir_name(path, root)).parent.mkdir(parents=True, exist_ok=True)
        ov.save_model(graph, target, compress_to_fp16=False)
        if outline.is_onnx(path):
            with outline.opened(path) as onnx:
                if metadata := onnx.metadata():
                    target.with_name(ONNX_METADATA).write_text(json.dumps(metadata), "utf-8")
    return replace(
        original,
        path=str(folder / _ir_name(Path(original.path), root)),
        root=str(folder),
        files=tuple(sorted(path.relative_to(folder).as_posix() for path in files_in(folder))),
        checksum="",
        cache_dir=f"{folder}-{uuid.uuid4().hex}",  # A language model's claim takes this name.
        cache_limit=0,
    )


def size_of(source: Source) -> int:
    return sum(Path(source.root, name).stat().st_size for name in source.files)


def _ir_name(graph: Path, root: Path) -> Path:
    """A SavedModel is a folder."""
    return (graph / "model.xml" if graph.is_dir() else graph.with_suffix(".xml")).relative_to(root)


def _is_part_of(path: Path, graph: Path) -> bool:
    if graph.is_dir():
        return path.suffix.lower() == ".pb" or path.is_relative_to(graph / "variables")
    if path in (graph, graph.with_suffix(".bin"), graph.with_suffix(".pdiparams")):
        return True
    if graph.suffix != ".onnx" or text_files.is_side_file(path.name):
        return False
    # ONNX names its external data files in plain text, and its test data comes as .pb files.
    return path.suffix.lower() == ".pb" or mentions(graph, path.name)
