"""Decides whether a graph on ONNX Runtime may run in the server's process, and be batched.

It may if it has only operations whose cost follows from their inputs' sizes, and if each tensor
that depends on the request has one row for each of the request's rows.
"""

from pathlib import Path

import onnx

from inference.engine.datatypes import Tensor
from inference.engine.graph.onnx_files import outline
from inference.engine.graph.safety.assessment import unbounded_input
from inference.engine.graph.warmup import invent_inputs
from inference.engine.onnx_runtime import rewriting
from inference.engine.onnx_runtime.session import Session, open_session
from registry.contract.specs import ModelInfo, Safety

_CLASSICAL = (
    "Binarizer FeatureVectorizer Imputer LabelEncoder LinearClassifier LinearRegressor Normalizer "
    "OneHotEncoder SVMClassifier SVMRegressor Scaler TreeEnsemble TreeEnsembleClassifier "
    "TreeEnsembleRegressor ZipMap"
)
_ARITHMETIC = (
    "Abs Add And ArgMax ArgMin Cast Clip Concat Constant Div Equal Exp Flatten Gemm Greater "
    "Identity IsNaN Less Log MatMul Max Min Mul Neg Not Or Pow Reciprocal Relu Sigmoid Sign "
    "Softmax Sqrt Sub Sum Tanh Where"
)
# The inputs of these, after the first, are sizes, axes or indices. They must be constants.
_STEERED = (
    *("ai.onnx.ml.ArrayFeatureExtractor", "Gather", "Reshape", "Slice", "Split", "Squeeze"),
    *("ReduceL1", "ReduceL2", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin"),
    *("ReduceSum", "ReduceSumSquare", "Unsqueeze"),
)
_KNOWN = {*(f"ai.onnx.ml.{name}" for name in _CLASSICAL.split()), *_ARITHMETIC.split(), *_STEERED}
_ROWS = 7  # A second run has twice as many, so a fixed size of 7 is not taken for the rows.


def assess(path: Path, session: Session, info: ModelInfo) -> Safety:
    with outline.opened(path) as graph:
        writes = any(node.operation.startswith("Scatter") for node in graph.nodes())
        variable, risk = set(session.input_names), ""
        divided: set[str] = set()
        for node in graph.nodes():
            name, inputs = node.operation[:100], node.inputs
            if name not in _KNOWN:
                risk = f"its {name} operation may take time or memory that depends on a request"
                break
            if name in _STEERED and not variable.isdisjoint(inputs[1:]):
                risk = f"a request can decide which memory its {name} operation uses"
                break
            if not variable.isdisjoint(inputs):
                variable.update(node.outputs)
                divided.update(node.outputs if name == "Div" else ())
    if risk := risk or unbounded_input(info.signature):
        return Safety(risk=risk, writes_by_index=writes)
    try:
        few, many = (_trace(path, session, info, variable, n) for n in (_ROWS, 2 * _ROWS))
    except Exception:  # ONNX Runtime's errors share no base class.
        return Safety(risk="the sizes of its tensors cannot be worked out in advance")
    if any(few[name].dtype.kind != "f" for name in divided):
        return Safety(risk="a request can make its Div operation divide an integer by zero")
    if any(many[name].shape != (2 * _ROWS, *each.shape[1:]) for name, each in few.items()):
        return Safety(risk="its tensors do not keep one row for each row of the request")
    values = sum(many[name].size for name in session.input_names)
    return Safety(bytes_per_value=2 * max(each.nbytes for each in many.values()) / max(values, 1))


def _trace(
    path: Path, session: Session, info: ModelInfo, names: set[str], rows: int
) -> dict[str, Tensor]:
    """The named tensors of the graph, after a run on so many rows."""
    model, _ = rewriting.rewritten(path)
    inner = sorted(names.difference(session.input_names) - {""})
    missing = set(inner) - {each.name for each in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in missing)
    inputs = invent_inputs(info.signature, tuple((rows, *s[1:]) for s in info.example_shapes))
    feed = dict(zip(session.input_names, inputs, strict=True))
    tensors = open_session(model.SerializeToString(), path.parent, 1).run(inner, feed)
    return feed | dict(zip(inner, tensors, strict=True))
