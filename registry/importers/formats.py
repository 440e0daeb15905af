"""Finds the one model among a folder's files, and puts its parts where OpenVINO looks for them."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from registry.contract import kinds
from registry.errors import Rejected
from registry.importers import foreign, ir, text_files
from registry.importers.checkpoints import is_checkpoint, pretrained_configs
from registry.importers.folder import files_in, mentions
from registry.importers.lfs import is_pointer, refuse_pointer

IR, ONNX, TFLITE, PADDLE = "OpenVINO IR", "ONNX", "TFLite", "Paddle"
FROZEN_GRAPH, SAVED_MODEL = "TensorFlow frozen graph", "TensorFlow SavedModel"
GGUF = "GGUF"
PRETRAINED, HUB = "safetensors", "Hugging Face"  # An import job replaces these two formats.

# In the order in which OVMS looks for a model in a version's folder.
BY_SUFFIX = {
    ".xml": IR,
    ".onnx": ONNX,
    ".pdmodel": PADDLE,
    ".pb": FROZEN_GRAPH,
    ".tflite": TFLITE,
    ".gguf": GGUF,
}
_ACCEPTED = (
    "Upload OpenVINO IR (.xml and .bin), ONNX, GGUF, TFLite, TensorFlow (.pb or a SavedModel), "
    "Paddle (.pdmodel and .pdiparams) or a save_pretrained folder, as they are or in a zip or tar."
)


class ModelFile(NamedTuple):
    path: Path
    format: str


def find_models(root: Path) -> list[ModelFile]:
    files = files_in(root)
    models = [ModelFile(path, kind) for path in files if (kind := _format_of(path))]
    if not models:
        return [ModelFile(path, PRETRAINED) for path in pretrained_configs(files)]
    owners = [model for model in models if model.format in (SAVED_MODEL, ONNX)]
    return [
        model
        for model in models
        if model.format != FROZEN_GRAPH
        or not any(_accompanies(model.path, owner) for owner in owners)
    ]


def is_later_part(name: str) -> bool:
    """Whether this is a later part of a split GGUF file. The first part stands for the model."""
    return bool(re.search(r"-(?!00001)\d{5}-of-\d{5}\.gguf$", name.lower()))


def may_be_model(path: PurePath) -> bool:
    """Judges by the name alone. A converted tokenizer is a graph too, but is not the model."""
    companion = path.name.lower() in text_files.CONVERTED_TOKENIZERS or is_later_part(path.name)
    return path.suffix.lower() in BY_SUFFIX and not companion


def identify(root: Path, archives: Sequence[str] = ()) -> ModelFile:
    """Finds the one model. `archives` names the archives that the files were unpacked from."""
    text_files.lower_case_names(root)
    models = find_models(root)
    if not models:
        # The refusal may name a file that the sender has never seen.
        unpacked = f"'{archives[0]}' was unpacked. " if archives else ""
        raise Rejected(f"{unpacked}{_why_no_model(root)}")
    entry = models[0].path if len(models) == 1 else kinds.entry_among(m.path for m in models)
    if not entry:
        raise Rejected(
            f"The upload holds {len(models)} models: {_listed([m.path for m in models], root)}. "
            "A version is one model, so upload each of them by itself, with any tokenizer and "
            "configuration files."
        )
    return {model.path: _check_and_rename(root, *model) for model in models}[entry]


def _check_and_rename(root: Path, path: Path, kind: str) -> ModelFile:
    """Checks that one graph's files are whole, and gives them the names that OpenVINO needs."""
    refuse_pointer(path)
    text_files.refuse_pointers(root, converting=kind == PRETRAINED)
    if not path.stat().st_size:
        raise Rejected(f"'{path.name}' is empty. Copy or export it again, then upload it.")

    # OpenVINO finds a model's other files by exact names.
    name = "saved_model.pb" if kind == SAVED_MODEL else path.stem + path.suffix.lower()
    path = path.rename(path.with_name(name))
    if kind == IR:
        for graph in (path, *map(path.with_name, text_files.CONVERTED_TOKENIZERS)):
            if graph.is_file():
                _check_ir_weights(graph)
    elif kind == PADDLE:
        _find_weights(path, ".pdiparams")
    elif kind == SAVED_MODEL:
        _gather_variables(path.parent)
        return ModelFile(path.parent, kind)
    elif kind == ONNX:
        for other in files_in(path.parent):
            if is_pointer(other) and mentions(path, other.name):
                refuse_pointer(other)
    return ModelFile(path, kind)


def _format_of(path: Path) -> str | None:
    if path.name.lower() == "saved_model.pb":
        return SAVED_MODEL
    if not may_be_model(path) or (path.suffix.lower() == ".xml" and not ir.is_ir(path)):
        return None
    return BY_SUFFIX[path.suffix.lower()]


def _accompanies(path: Path, owner: ModelFile) -> bool:
    """Not every .pb file is a graph: they also hold fingerprints, test data and weights."""
    name = path.name.lower()
    if not path.is_relative_to(owner.path.parent):
        return False
    if owner.format == SAVED_MODEL:
        return name in ("fingerprint.pb", "keras_metadata.pb", "tfhub_module.pb")
    # ONNX names its external data files in plain text.
    return name.startswith(("input_", "output_")) or mentions(owner.path, path.name)


def _find_weights(path: Path, suffix: str) -> Path | None:
    """Finds the weights beside a graph, and gives them the graph's name."""
    wanted = path.with_suffix(suffix)
    found = [
        other
        for other in sorted(path.parent.iterdir())
        if other.is_file() and other.suffix.lower() == suffix and not is_checkpoint(other)
    ]
    named = [other for other in found if other.name.lower() == wanted.name.lower()]
    # A single file with the right suffix is taken, even if a browser saved it as `model (1).bin`.
    candidates = [wanted] if wanted.is_file() else named or found
    if len(candidates) != 1:
        return None
    refuse_pointer(candidates[0])
    return candidates[0].rename(wanted)


def _check_ir_weights(path: Path) -> None:
    needed = ir.weights_size(path)
    named = any(p.name.lower() == f"{path.stem}.bin".lower() for p in path.parent.iterdir())
    weights = _find_weights(path, ".bin") if needed or named else None
    size = weights.stat().st_size if weights else 0
    # Weights under another name are trusted only if they fit exactly.
    if needed and not named and size != needed:
        raise Rejected(
            f"'{path.name}' keeps its weights in '{path.stem}.bin', which is missing. Upload the "
            "two files together."
        )
    if size < needed:
        raise Rejected(
            f"'{path.stem}.bin' is cut off: it has {size:,} bytes, and '{path.name}' needs "
            f"{needed:,}. Copy it again, then upload both files."
        )


def _gather_variables(folder: Path) -> None:
    """A file dialog cannot send a subfolder, so the variables may arrive beside the graph."""
    variables = folder / "variables"
    for path in files_in(folder):
        if path.name.lower().startswith("variables.") and folder in path.parents[:2]:
            refuse_pointer(path)
            if variables.is_file():
                raise Rejected("'variables' must be the SavedModel's folder, but it is a file.")
            variables.mkdir(exist_ok=True)
            path.rename(variables / path.name.lower())


def _why_no_model(root: Path) -> str:
    files = files_in(root)
    if not files:
        return f"The upload holds no files. {_ACCEPTED}"
    for path in files:
        if path.name in text_files.CONVERTED_TOKENIZERS:
            return (
                f"'{path.name}' came without openvino_model.xml. Upload the model's whole folder."
            )
        if path.suffix.lower() == ".safetensors":
            return (
                f"'{path.name}' is a PyTorch checkpoint, which holds weights but no graph to run. "
                "Upload the whole folder that save_pretrained wrote, with its config.json, or "
                "export it with `openvino.convert_model`."
            )
    # A model's folder may hold pickles of labels or scalers too, so pickles are looked at last.
    for path in sorted(files, key=foreign.has_pickle_name):
        if text := foreign.refusal(path):
            return text
    for path in files:
        match path.suffix.lower():
            case ".xml":
                refuse_pointer(path)
                if path.with_suffix(".bin").exists():
                    return (
                        f"'{path.name}' is empty, or is not an OpenVINO graph. Copy or export it "
                        "again, then upload it with its .bin file."
                    )
            case ".pdiparams":
                return (
                    f"'{path.name}' holds weights, but the .pdmodel graph is missing. Upload both. "
                    "Paddle 3 writes one when you export with FLAGS_enable_pir_api=0."
                )
    for path in files:
        if path.suffix.lower() == ".bin":
            return (
                f"'{path.name}' holds weights, but no OpenVINO graph came with it. Upload it "
                f"together with '{path.stem}.xml'."
            )
    return f"No model was found among {_listed(files, root)}. {_ACCEPTED}"


def _listed(paths: Sequence[Path], root: Path) -> str:
    shown = ", ".join(f"'{path.relative_to(root)}'" for path in paths[:6])
    return shown if len(paths) <= 6 else f"{shown} and {len(paths) - 6} more"
