"""Chooses which of a Hugging Face repository's files make one servable model."""

import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import NamedTuple

from registry.contract import kinds
from registry.errors import Rejected
from registry.importers import text_files
from registry.importers.formats import is_later_part

GRAPH_SUFFIXES = (".xml", ".gguf", ".onnx")
_USUAL_IR = ("openvino_model.xml", "openvino/openvino_model.xml")
_USUAL_ONNX = ("model.onnx", "onnx/model.onnx")
# Quantizations that OpenVINO GenAI can usually read, best first. Only the header tells for sure.
_QUANTIZATIONS = ("q4_k_m", "q8_0", "q4_0", "f16", "fp16", "q6_k", "q4_k_s", "q4_1")
_EXPORTED = re.compile(r"(^|/)(openvino_\w+\.(xml|bin)|voices/[^/]+\.bin)$|\.(json|jinja)$")
_MAX_HEADERS = 8  # Each GGUF header is a download of several megabytes.


class Selection(NamedTuple):
    paths: list[str]
    convert: bool = False


class Refusal(NamedTuple):
    """The reason why a GGUF file would not load."""

    reason: str
    whole_model: bool = False  # The model's other quantizations would not load either.


def select(
    paths: list[str],
    *,
    file: str,
    generates: bool,
    weight_format: str,
    gguf_refusal: Callable[[str], Refusal | None] = lambda _: None,
) -> Selection:
    """Prefers files that need no conversion, unless a weight format is asked for."""
    graphs = [p for p in paths if p.lower().endswith(GRAPH_SUFFIXES) and not _is_companion(p)]
    convertible = "config.json" in paths and any(map(text_files.is_weights, paths))
    if weight_format and (file or not convertible):
        raise Rejected("A weight format applies only when safetensors are converted. Leave it out.")
    if file and file not in graphs:
        raise Rejected(f"The repository has no model file '{file[:200]}'. {_offer(graphs)}")
    exported = [PurePosixPath(path) for path in graphs if path.endswith(".xml")]
    if (
        not weight_format
        and (entry := kinds.entry_among(exported))
        and (not file or (file.endswith(".xml") and generates))
    ):
        return Selection([path for path in paths if _is_exported(path, entry)])
    # Generation needs a cache inside the graph, which ONNX exports lack; GGUF can only generate.
    usable = [path for path in graphs if not path.endswith(".onnx" if generates else ".gguf")]
    if not (generates or usable or convertible):
        usable = graphs  # A GGUF repository seldom says what its model is.
    candidates = [file] if file else [] if weight_format else _ranked(usable, convertible)
    graph, refusals = _first_that_loads(candidates, gguf_refusal)
    if graph:
        return Selection([p for p in paths if _belongs(p, graph)])
    if file:
        raise Rejected(refusals[0].reason)
    if convertible:
        needed = [path for path in paths if text_files.is_needed_to_convert(path)]
        return Selection(needed, convert=True)
    if refusals and (refusals[-1].whole_model or len(usable) == 1):
        raise Rejected(refusals[-1].reason)
    if refusals:
        raise Rejected(
            f"None of the repository's usual GGUF files would load, so look for another "
            f"repository. {refusals[0].reason}"
        )
    if "model_index.json" in paths:
        raise Rejected(
            "This is a diffusers pipeline, which is served only in OpenVINO's format. Pull such "
            "an export, or make one with `optimum-cli export openvino` and upload it."
        )
    if usable:
        raise Rejected(f"None of the repository's models is the obvious one. {_offer(usable)}")
    if graphs:
        raise Rejected(
            "The repository has this model only as ONNX, from which text cannot be "
            "generated. Pull the repository that it was exported from."
        )
    raise Rejected(
        "The repository holds no OpenVINO, GGUF or ONNX model, and no model.safetensors with a "
        "config.json. Weights in pytorch_model.bin are a pickle, which is never opened."
    )


def _is_companion(path: str) -> bool:
    name = PurePosixPath(path).name
    return name in text_files.CONVERTED_TOKENIZERS or is_later_part(name) or "mmproj" in name


def _first_that_loads(
    candidates: list[str], gguf_refusal: Callable[[str], Refusal | None]
) -> tuple[str, list[Refusal]]:
    """Returns the first path that loads, or "", and the refusals of the paths before it."""
    refusals: list[Refusal] = []
    for path in candidates:
        if not path.lower().endswith(".gguf"):
            return path, refusals
        if len(refusals) == _MAX_HEADERS or any(each.whole_model for each in refusals):
            continue
        if not (refusal := gguf_refusal(path)):
            return path, refusals
        refusals.append(refusal)
    return "", refusals


def _ranked(graphs: list[str], convertible: bool) -> list[str]:
    ggufs = sorted((path for path in graphs if path.lower().endswith(".gguf")), key=len)
    ranked = [
        *(path for path in _USUAL_IR if path in graphs),
        *(p for q in _QUANTIZATIONS for p in ggufs if re.search(rf"(?<![a-z]){q}[.-]", p.lower())),
        *(path for path in _USUAL_ONNX if path in graphs),
        *(graphs if len(graphs) == 1 and not convertible else ()),
    ]
    return list(dict.fromkeys(ranked))


def _is_exported(path: str, entry: PurePosixPath) -> bool:
    """Whether a file is part of a model of several graphs, and not a copy in another format."""
    folder = entry.parents[entry.name == "openvino_model.xml"]  # Each part has a subfolder then.
    return PurePosixPath(path).is_relative_to(folder) and bool(_EXPORTED.search(path))


def _belongs(path: str, graph: str) -> bool:
    chosen = PurePosixPath(graph)
    if chosen.suffix.lower() == ".gguf":
        parts = r"-\d{5}(?=-of-\d{5})"
        return re.sub(parts, "", path) == re.sub(parts, "", graph)
    folder = f"{chosen.parent}/".removeprefix("./")
    if text_files.is_side_file(path.removeprefix(folder)):
        return True
    if chosen.suffix.lower() == ".onnx":
        # An ONNX model's weights may be in one file beside it, or in a file for each tensor.
        whole = rf"{re.escape(graph)}([._]data(_\d+)?|\.json)?"  # Piper's voices have the JSON.
        single = rf"{re.escape(folder)}([^/]*(_attr__value|\.weight|\.bias)|onnx__\w+)"
        return bool(re.fullmatch(f"{whole}|{single}", path))
    graphs = [graph, *(folder + name for name in text_files.CONVERTED_TOKENIZERS)]
    return path in graphs or (path.endswith(".bin") and f"{path[:-4]}.xml" in graphs)


def _offer(graphs: list[str]) -> str:
    more = f" and {len(graphs) - 30} more" if len(graphs) > 30 else ""
    return (
        f"Name one of these as the file: {', '.join(graphs[:30])}{more}."
        if graphs
        else "It has none."
    )
