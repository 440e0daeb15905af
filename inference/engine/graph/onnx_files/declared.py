"""Gives a graph back the inputs that its ONNX file declares.

OpenVINO drops an input that is declared empty. It also renames one that goes straight into an
operation that does nothing, such as Dropout, after that operation's result.
"""

from inference.engine.datatypes import DTYPES
from inference.engine.graph.onnx_files.outline import Outline, Value
from inference.engine.graph.signatures import Corrections, port_names
from inference.engine.runtime import ov
from registry.contract.specs import TensorSpec


def restore_inputs(model: ov.Model, outline: Outline) -> Corrections:
    declared = outline.inputs()
    present = {name for port in model.inputs for name in port.get_names()}
    dropped = [each for each in declared if _is_empty(each) and each.name not in present]
    kept = [each for each in declared if each not in dropped]
    former = {}
    if len(kept) == len(model.inputs):  # OpenVINO keeps their order.
        names = port_names(model.inputs, "in")
        for value, port, name in zip(kept, model.inputs, names, strict=True):
            if name != value.name:
                port.get_tensor().set_names({value.name})
                former[value.name] = name
    specs = (TensorSpec(v.name, v.datatype, v.shape) for v in dropped if v.datatype in DTYPES)
    return Corrections(former, tuple(specs))


def _is_empty(value: Value) -> bool:
    return (0, 0) in (value.shape or ())
