"""Says how to export an MLflow model of another flavour than ONNX. None of its files is opened."""

from collections.abc import Collection

_WIDTH = "rows = numpy.zeros((1, model.n_features_in_), numpy.float32)  # Or rows that it takes."
_SAVE = 'onnx.save(graph, "model.onnx")'
_BOOSTED = (
    """# pip install onnxmltools
import mlflow, onnx, onnxmltools
from onnxmltools.convert.common.data_types import FloatTensorType
model = mlflow.{flavor}.load_model({source!r})
width = getattr(model, "n_features_in_", 0) or model.%s()
inputs = [("X", FloatTensorType([None, width]))]
graph = onnxmltools.convert_{flavor}(model, initial_types=inputs)
"""
    + _SAVE
)
_LOAD = "import mlflow\nmodel = mlflow.{flavor}.load_model({source!r})\n"

# For each flavour, what its lines write, and the lines.
_EXPORTS = {
    "sklearn": (
        "model.onnx",
        f"""# pip install skl2onnx
import mlflow, numpy, onnx, skl2onnx
model = mlflow.sklearn.load_model({{source!r}})
{_WIDTH}
graph = skl2onnx.to_onnx(model, rows)
{_SAVE}""",
    ),
    "xgboost": ("model.onnx", _BOOSTED % "num_features"),
    "lightgbm": ("model.onnx", _BOOSTED % "num_feature"),
    "pytorch": (
        "model.xml and model.bin",
        """# pip install openvino
import mlflow, openvino, torch
model = mlflow.pytorch.load_model({source!r})
example = torch.zeros(1, 3, 224, 224)  # Change this to an input that it takes.
graph = openvino.convert_model(torch.export.export(model, (example,)))
openvino.save_model(graph, "model.xml", compress_to_fp16=False)""",
    ),
    "catboost": ("model.onnx", _LOAD + 'model.save_model("model.onnx", format="onnx")'),
    "keras": ("the folder 'saved'", _LOAD + 'model.export("saved")'),
    "tensorflow": ("the folder 'saved'", _LOAD + 'model.export("saved")  # For a Keras model.'),
    "transformers": ("the folder 'saved'", _LOAD + 'model.save_pretrained("saved")'),
    "sentence_transformers": ("the folder 'saved'", _LOAD + 'model.save("saved")'),
}


def refusal(source: str, flavors: Collection[str]) -> str:
    known = next((flavor for flavor in _EXPORTS if flavor in flavors), None)
    shown = known or min(set(flavors) - {"python_function"}, default="python_function")[:50]
    text = (
        f"{source} is an MLflow model of the flavour '{shown}', and only the flavour 'onnx' is "
        "read. Loading the others can run code, as a pickle does, so they are never opened here."
    )
    if not known:
        return (
            f"{text} Export the model as ONNX from its own framework. Then add that file, or log "
            "it with `mlflow.onnx.log_model`."
        )
    written, lines = _EXPORTS[known]
    lines = lines.format(source=source, flavor=known)
    return f"{text} Run these lines where the model was trained, then add {written}.\n\n{lines}"
