"""Recognizes other frameworks' saved models, and says how to export each.

They are recognized by names and first bytes. None is ever unpickled, since that would run its code.
"""

import re
import zlib
from contextlib import suppress
from pathlib import Path

from registry.importers.checkpoints import is_checkpoint

_START_BYTES = 1 << 16
_END_BYTES = 1 << 22  # A zip lists its members at its end.
_PICKLE_NAME = re.compile(r"\.(pkl|pickle|joblib|sav)(\.(gz|z|bz2|xz|lzma))?$")
_PICKLE_START = re.compile(rb"\x80[\x02-\x05]")
# The magic number of the format that torch.save wrote before it used zips.
_OLD_TORCH_START = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"

# Later releases of PyTorch drop parts of torch.jit, so the lines that need it name a version.
_THEN_IR = "Export it with these lines, then upload model.xml and model.bin."
_SAVE_IR = 'ov.save_model(model, "model.xml", compress_to_fp16=False)'

# In each text, the lines to run follow a blank line. The upload page shows them as code.
_TORCHSCRIPT = f"""'{{name}}' is a TorchScript model, which only PyTorch can run. {_THEN_IR}

# pip install openvino "torch<2.15"
import openvino as ov, torch
net = torch.jit.load({{name!r}}, map_location="cpu").eval()
example = torch.zeros(1, 3, 224, 224)  # Change this to an input that it takes.
model = ov.convert_model(net, example_input=example)
{_SAVE_IR}"""

_EXPORTED_PROGRAM = f"""'{{name}}' is a program from torch.export, which only PyTorch can run. \
{_THEN_IR}

import openvino as ov, torch
model = ov.convert_model(torch.export.load({{name!r}}))
{_SAVE_IR}"""

_CHECKPOINT = """'{name}' is a PyTorch checkpoint, which holds weights but no graph to run. \
Export it with `openvino.convert_model` and upload the .xml and .bin; docs/models.md has the lines \
to copy, under 'Export from PyTorch'."""

_KERAS = """'{name}' is a Keras model. Export it with these lines, which need TensorFlow, then \
upload the folder 'saved'.

import keras
keras.saving.load_model({name!r}, compile=False).export("saved")"""

_KERAS_WEIGHTS = """'{name}' holds a Keras model's weights, but no graph to run. Build the model \
with its own code and run these lines, which need TensorFlow. Then upload the folder 'saved'.

model.load_weights({name!r})
model.export("saved")"""

_SKL2ONNX = """Export it with these lines, then upload model.onnx.

# pip install skl2onnx
import joblib, numpy, onnx, skl2onnx
model = joblib.load({name!r})
rows = numpy.zeros((1, model.n_features_in_), numpy.float32)  # Or rows that it takes.
onnx.save(skl2onnx.to_onnx(model, rows), "model.onnx")"""

_SCIKIT_LEARN = "'{name}' is a pickled scikit-learn model, which only Python can run. " + _SKL2ONNX

_PICKLE = (
    "'{name}' is a Python pickle, which is never opened here, since that would run its code. "
    "Export the model in it from its own framework, as ONNX or OpenVINO IR. The rest applies if "
    "that is scikit-learn. " + _SKL2ONNX
)


def refusal(path: Path) -> str:
    """Says what the file is and how to export it, or returns "" for an unknown file."""
    return _text_for(path).format(name=path.name)


def has_pickle_name(path: Path) -> bool:
    return bool(_PICKLE_NAME.search(path.name.lower()))


def _text_for(path: Path) -> str:
    name = path.name.lower()
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
        file.seek(max(0, path.stat().st_size - _END_BYTES))
        members = file.read() if start.startswith(b"PK\3\4") else b""

    first_member = start[30 : 30 + int.from_bytes(start[26:28], "little")] if members else b""
    if name.endswith(".pt2") or _is_torch_zip(first_member, members, b"/archive_format"):
        return _EXPORTED_PROGRAM
    if _is_torch_zip(first_member, members, b"/constants.pkl"):
        return _TORCHSCRIPT
    if name.endswith(".weights.h5"):
        return _KERAS_WEIGHTS
    if name.endswith((".keras", ".h5", ".hdf5")):
        return _KERAS
    if is_checkpoint(path) or start.startswith(_OLD_TORCH_START):
        return _CHECKPOINT
    if has_pickle_name(path):
        with suppress(zlib.error):  # joblib compresses with zlib or gzip, unless told otherwise.
            start = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(start, _START_BYTES)
        return _SCIKIT_LEARN if b"sklearn." in start else _PICKLE
    return _SCIKIT_LEARN if _PICKLE_START.match(start) and b"sklearn." in start else ""


def _is_torch_zip(first_member: bytes, members: bytes, marker: bytes) -> bool:
    """PyTorch puts all members in one folder, and begins with the model's data."""
    folder, _, inner = first_member.partition(b"/")
    return inner.startswith((b"data/", b"data.pkl")) and folder + marker in members
