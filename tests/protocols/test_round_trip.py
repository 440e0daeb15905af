"""Every datatype survives both encodings."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.engine.datatypes import DTYPES, FLOATS
from inference.protocols.kserve.exchange import encode_reply
from inference.protocols.kserve.requests import decode_request
from registry.contract.specs import Signature, Spec, TensorSpec
from tests.tensors import as_bytes, as_json, tensors

pytestmark = pytest.mark.full

SPEC = Spec(name="m", version=1, source=None, info=None, job=1)


def there_and_back(entry, attachment, binary_reply):
    header = json.dumps({"inputs": [entry]}).encode()
    request = decode_request(
        header + attachment,
        b"%d" % len(header),
        Signature((TensorSpec("t", entry["datatype"], None),), ()),
    )
    reply = encode_reply(SPEC, None, [("t", request.tensors["t"], binary_reply)])
    split = int(dict(reply.headers).get(b"inference-header-content-length", len(reply.body)))
    return json.loads(reply.body[:split])["outputs"][0], reply.body[split:]


@pytest.mark.parametrize("datatype", DTYPES)
@given(data=st.data())
def test_bytes_round_trip_bit_for_bit(datatype, data):
    tensor = data.draw(tensors(datatype, text_only=False))
    content = as_bytes(tensor)
    entry = {"name": "t", "datatype": datatype, "shape": list(tensor.shape)}
    entry["parameters"] = {"binary_data_size": len(content)}
    assert there_and_back(entry, content, binary_reply=True) == (entry, content)


@pytest.mark.parametrize("datatype", DTYPES)
@given(data=st.data(), nested=st.booleans())
def test_json_round_trips_and_agrees_with_bytes(datatype, data, nested):
    tensor = data.draw(tensors(datatype, text_only=True))
    entry = {"name": "t", "datatype": datatype, "shape": list(tensor.shape)}
    sent = entry | {"data": json.loads(as_json(tensor if nested else tensor.ravel()))}

    output, _ = there_and_back(sent, b"", binary_reply=False)
    # Compared as text, so that NaN equals itself and -0.0 does not equal 0.0.
    assert json.dumps(output.pop("data")) == as_json(tensor.ravel())
    assert output == entry

    _, content = there_and_back(sent, b"", binary_reply=True)
    if datatype in FLOATS:  # JSON has one NaN, where bytes have many.
        assert as_json(np.frombuffer(content, tensor.dtype)) == as_json(tensor.ravel())
    else:
        assert content == as_bytes(tensor)
