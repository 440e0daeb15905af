"""Says which operation or type keeps OpenVINO from reading an ONNX file."""

import re
from collections.abc import Iterable

from inference.engine.datatypes import DTYPES
from inference.engine.graph.onnx_files.outline import Outline

_ML = "ai.onnx.ml."
_READABLE_ML = (f"{_ML}Normalizer", f"{_ML}LabelEncoder")
_READABLE_TYPES = {
    *DTYPES,
    *("UNDEFINED", "FLOAT8E4M3FN", "FLOAT8E5M2", "FLOAT8E8M0", "FLOAT4E2M1", "INT4", "UINT4"),
}
_LISTED = r"((?:[\w.:-]+, )*[\w.:-]+)"
_UNKNOWN = re.compile(rf"No conversion rule found for operations: {_LISTED}")
_FAILED = re.compile(rf"Conversion is failed for: {_LISTED}")
_DETAIL = re.compile(
    r"with a message: (?:While validating ONNX node '.*?': )?(.*?) (?:--|Summary:)"
)


def obstacle(outline: Outline, reason: str) -> str:
    """`reason` is all that OpenVINO said. Empty if neither it nor the file shows a cause."""
    operations = dict.fromkeys(node.operation for node in outline.nodes())
    unknown, failed = (_named(pattern, reason) for pattern in (_UNKNOWN, _FAILED))
    # An unreadable type ends the reading before OpenVINO has looked at any operation.
    if classical := [op for op in operations if op.startswith(_ML) and op not in _READABLE_ML]:
        return f"It has operations of classical machine learning: {_some(classical)}."
    sentences = []
    if types := _types(outline):
        sentences.append(f"{_some(types, '; ')}.")
    if any("Sequence" in name for name in unknown) or "SequenceInsert_" in reason:
        # OpenVINO names steps of its own here, which the file does not have.
        unknown = [name for name in unknown if not name.startswith("util::")]
        unknown += [op for op in operations if "Sequence" in op and op not in unknown]
    if unknown:
        sentences.append(
            f"It has operations that OpenVINO lacks, unless --cpu_extension adds them: "
            f"{_some(unknown)}."
        )
    elif failed and not types:  # Otherwise these may have failed only for what came before them.
        detail = _DETAIL.search(reason)
        said = (detail[1] if detail else reason)[:500].rstrip(".")
        sentences.append(f"It uses {_some(failed)} in a way that OpenVINO cannot run: {said}.")
    return " ".join(sentences)


def _named(pattern: re.Pattern[str], reason: str) -> list[str]:
    """Without the opset that OpenVINO adds to each name."""
    names = found[1].split(", ") if (found := pattern.search(reason)) else []
    return list(dict.fromkeys(re.sub(r"-\d+$", "", name) for name in names))


def _types(outline: Outline) -> list[str]:
    found = []
    for role, values, inner in (
        ("Input", outline.inputs(), False),
        ("Output", outline.outputs(), False),
        ("Weight", outline.weights(), True),
        ("Value", outline.inner_values(), True),
    ):
        for name, datatype, _, container in values:
            # Inside a graph, OpenVINO can often do without a sequence or an optional.
            if container and not (inner and container in ("a sequence", "optional")):
                found.append(f"{role} '{name[:100]}' is {container}")
            elif datatype and datatype not in _READABLE_TYPES:
                found.append(f"{role} '{name[:100]}' has the type {datatype}")
    return [*found[:1], *(each[0].lower() + each[1:] for each in found[1:])]


def _some(items: Iterable[str], joint: str = ", ") -> str:
    listed = [item[:200] for item in items]
    return joint.join(listed[:8]) + (f" and {len(listed) - 8} more" if len(listed) > 8 else "")
