"""KServe's datatypes. A tensor is a NumPy array; a BYTES tensor holds `bytes` objects."""

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Tensor = NDArray

_TABLE: list[tuple[str, type, str]] = [
    # KServe, NumPy, OpenVINO
    ("BOOL", np.bool_, "boolean"),
    ("UINT8", np.uint8, "u8"),
    ("UINT16", np.uint16, "u16"),
    ("UINT32", np.uint32, "u32"),
    ("UINT64", np.uint64, "u64"),
    ("INT8", np.int8, "i8"),
    ("INT16", np.int16, "i16"),
    ("INT32", np.int32, "i32"),
    ("INT64", np.int64, "i64"),
    ("FP16", np.float16, "f16"),
    ("BF16", ml_dtypes.bfloat16, "bf16"),
    ("FP32", np.float32, "f32"),
    ("FP64", np.float64, "f64"),
    ("BYTES", np.object_, "string"),
]

DTYPES: dict[str, np.dtype] = {name: np.dtype(scalar) for name, scalar, _ in _TABLE}
NAMES = {dtype: name for name, dtype in DTYPES.items()}
FROM_OPENVINO = {openvino: name for name, _, openvino in _TABLE}

FLOATS = frozenset({"FP16", "BF16", "FP32", "FP64"})
INTEGERS = frozenset(name for name in DTYPES if "INT" in name)


def strings(values: list[bytes]) -> Tensor:
    # NumPy's own bytes type pads to the longest value and drops trailing NULs.
    return np.fromiter(values, dtype=object, count=len(values))
