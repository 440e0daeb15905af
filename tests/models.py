"""Tiny real models, built on the spot."""

import tempfile
from pathlib import Path

import msgspec
import numpy as np
import onnx
from onnx import helper, numpy_helper

from inference.engine.check import check_model_files
from inference.engine.datatypes import FROM_OPENVINO
from inference.engine.graph.loading import read_model
from inference.engine.graph.signatures import signature_of
from inference.engine.runtime import ops, ov
from registry.contract.serving import Settings
from registry.contract.specs import ModelInfo, Source, Spec

FIXTURES = Path(__file__).parent / "fixtures"
# The fixtures and `linear_onnx` compute x @ WEIGHTS + BIAS.
WEIGHTS = np.arange(12, dtype=np.float32).reshape(4, 3)
BIAS = np.array([0.5, -1, 2], dtype=np.float32)
_TYPES = {datatype: getattr(ov.Type, name) for name, datatype in FROM_OPENVINO.items()}


def parameter(name, shape, datatype="FP32"):
    node = ops.parameter(ov.PartialShape(shape), _TYPES[datatype], name=name)
    node.output(0).set_names({name})
    return node


def build(inputs, **outputs):
    for name, node in outputs.items():
        node.output(0).set_names({name})
    return ov.Model(list(outputs.values()), inputs)


def save(model, folder):
    """Returns the .xml and the .bin, in a new folder under `folder`."""
    graph = Path(tempfile.mkdtemp(dir=folder)) / "model.xml"
    ov.save_model(model, graph, compress_to_fp16=False)
    return [graph, graph.with_suffix(".bin")]


def unary(function, shape=(-1, 4)):
    x = parameter("x", shape if isinstance(shape, str) else list(shape))
    return build([x], y=function(x))


def adder(amount, shape=(-1, 4)):
    return unary(lambda x: ops.add(x, np.float32(amount)), shape)


def sum_and_difference():
    a, b = parameter("a", [-1, -1]), parameter("b", [-1, -1])
    return build([a, b], sum=ops.add(a, b), difference=ops.subtract(a, b))


def echo():
    """Returns an input of every datatype unchanged, under the same name."""
    inputs = [parameter(datatype, [-1, -1], datatype) for datatype in _TYPES]
    return ov.Model([ops.result(node) for node in inputs], inputs)


def positions(limit=16):
    """Like a transformer, it claims any length but fails past its table of positions."""
    x = parameter("x", [-1, -1])
    length = ops.gather(ops.shape_of(x), np.int64([1]), np.int64(0))
    table = ops.constant(np.arange(limit, dtype=np.float32).reshape(1, limit))
    used = ops.slice(table, np.int64([0]), length, np.int64([1]), np.int64([1]))
    return build([x], y=ops.add(x, used))


def accumulator(shape=(1, 2)):
    """Stateful: it gives the sum of all its inputs so far."""
    x, info = parameter("x", list(shape)), ov.op.util.VariableInfo()
    info.data_shape, info.data_type = ov.PartialShape(list(shape)), ov.Type.f32
    info.variable_id = "total"
    variable = ov.op.util.Variable(info)
    total = ops.add(ops.read_value(ops.multiply(x, np.float32(0)), variable), x)
    total.output(0).set_names({"total"})
    return ov.Model([ops.result(total)], [ops.assign(total, variable)], [x])


def passthrough(shape, datatype="FP32", name="x"):
    """Its input and its output are one tensor."""
    x = parameter(name, shape if isinstance(shape, str) else list(shape), datatype)
    return ov.Model([ops.result(x)], [x])


def crasher():
    """Folding its constants divides by zero, which kills the process that compiles it."""
    x = parameter("x", [1, 4], "INT32")
    remainder = ops.mod(ops.constant(np.int32([1])), ops.constant(np.int32([0])))
    return build([x], y=ops.add(x, remainder))


def linear_onnx(path, external=None, operation="MatMul"):
    graph = helper.make_graph(
        [
            helper.make_node(operation, ["x", "w"], ["h"]),
            helper.make_node("Add", ["h", "b"], ["y"]),
        ],
        "linear",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["rows", 4])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, ["rows", 3])],
        [numpy_helper.from_array(WEIGHTS, "w"), numpy_helper.from_array(BIAS, "b")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    (path.parent / (external or path.name)).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(
        model, path, save_as_external_data=bool(external), location=external, size_threshold=0
    )
    return path


def source(path, **settings):
    return Source(path=str(path), settings=Settings(**settings), cache_dir=f"{path}.cache")


def inspect(path, **settings):
    return check_model_files(source(path, **settings), report=lambda step: None)


def unchecked(path, name="model", version=1, **settings):
    """A spec that has had no check, for the tests that need none. Checks take most of the time."""
    info = ModelInfo(signature=signature_of(read_model(source(path, **settings))))
    return Spec(name=name, version=version, source=source(path, **settings), info=info, job=1)


def spec(model, folder, name="model", version=1, quick=False, **settings):
    """`quick` is given, not measured, so that no test depends on the machine's speed."""
    path = save(model, folder)[0]
    info = msgspec.structs.replace(inspect(path, **settings), quick=quick)
    return Spec(
        name=name,
        version=version,
        source=source(path, **settings),
        info=info,
        job=1,
        version_id=version,
    )
