"""Tensors of every datatype, and their encodings, written apart from our own codecs."""

import json
import math
import struct

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

from inference.engine.datatypes import DTYPES, FLOATS


@st.composite
def tensors(draw, datatype, *, text_only):
    shape = draw(array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=3))
    count, dtype = math.prod(shape), DTYPES[datatype]
    if datatype == "BYTES":
        element = st.text().map(str.encode) if text_only else st.binary()
    elif datatype == "BOOL":
        element = st.booleans()
    else:
        # Any bit pattern, and the edges that random bits seldom hit.
        if datatype in FLOATS:
            edges = [math.inf, -math.inf, math.nan, -0.0, 0.1, 7.038531e-26]
        else:
            edges = [np.iinfo(dtype).min, np.iinfo(dtype).max]
        bits = st.binary(min_size=dtype.itemsize, max_size=dtype.itemsize)
        element = bits.map(lambda raw: np.frombuffer(raw, dtype)[0]) | st.sampled_from(edges)
    return np.array(draw(st.lists(element, min_size=count, max_size=count)), dtype).reshape(shape)


def as_bytes(tensor):
    if tensor.dtype.hasobject:
        return b"".join(struct.pack("<I", len(item)) + item for item in tensor.flat)
    return tensor.tobytes()


def as_json(tensor):
    return json.dumps(tensor.tolist(), default=bytes.decode)
