"""A tensor comes out of each reader as it went in, and nothing is taken for something else."""

import json
from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from tritonclient.grpc import service_pb2

from inference.engine.datatypes import DTYPES, INTEGERS
from inference.engine.errors import BadRequest, TooLarge
from inference.protocols.grpc import exchange, requests, wire
from inference.protocols.kserve.requests import decode_request
from inference.protocols.tfs import requests as tfs_requests
from inference.protocols.tfs.responses import encode_reply
from registry.contract.specs import Signature, Spec, TensorSpec
from tests.fuzz.strategies import damaged, examples, mutated
from tests.tensors import as_bytes, as_json, tensors

DATATYPES = st.sampled_from(list(DTYPES))
SPEC = Spec(name="m", version=1, source=None, info=None, job=1)


def taking(datatype):
    return Signature((TensorSpec("t", datatype, None),), ())


@examples(80)
@given(DATATYPES, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.data())
def test_tf_servings_tensors_round_trip(datatype, encoding, data):
    sent = as_json(data.draw(tensors(datatype, text_only=True)))
    body = f'{{"inputs": {sent}}}'.encode(encoding)
    order = tfs_requests.decode_request(body, taking(datatype))
    assert order.tensors["t"].dtype == DTYPES[datatype]
    assert json.dumps(json.loads(encode_reply(order.tensors, by_row=False))["outputs"]) == sent


@examples(80)
@given(DATATYPES, st.booleans(), st.data())
def test_grpcs_tensors_round_trip_bit_for_bit(datatype, streamed, data):
    tensor = data.draw(tensors(datatype, text_only=False))
    sent = service_pb2.ModelInferRequest(
        inputs=[{"name": "t", "datatype": datatype, "shape": tensor.shape}],
        raw_input_contents=[as_bytes(tensor)],
    )
    received = requests.ParsedRequest(*split(sent.SerializeToString()), 0, 0)
    outputs = requests.decode_tensors(received, taking(datatype))
    written = exchange.encode_reply(SPEC, "id", outputs, True if streamed else None)
    if streamed:
        reply = service_pb2.ModelStreamInferResponse.FromString(written).infer_response
    else:
        reply = service_pb2.ModelInferResponse.FromString(written)
    assert [(o.datatype, tuple(o.shape)) for o in reply.outputs] == [(datatype, tensor.shape)]
    assert list(reply.raw_output_contents) == [as_bytes(tensor)]


def split(data):
    with patch.object(wire, "_COPY_BYTES", 0):  # Or only a long message would meet our reader.
        return wire.parse_request(*wire.split_request(data))


def outcome(read, data):
    try:
        message, raw = read(data)
    except BadRequest as error:
        return str(error)
    raw = [bytes(each) for each in raw]
    message.ClearField("raw_input_contents")
    return message.SerializeToString(), raw


MESSAGE = service_pb2.ModelInferRequest(
    model_name="m",
    inputs=[{"name": "t", "shape": [3]}],
    raw_input_contents=[b"abc", b"", b":" * 130],
).SerializeToString()
# Tags of each wire type, and lengths that are padded, too long or beyond 32 bits.
WIRE = (b":", b":\0", b"\2\0", b"\10\1", b";", b"<", b"\xba\0", b"\x80", b":\x81\x80\x80\x80\0")
WIRE += (b":\x80\x80\x80\x80\x10", b"\x7a\0", b"\n\1m", b"\x7f")


@examples(200)
@given(damaged(MESSAGE, *WIRE) | st.lists(st.sampled_from([MESSAGE, *WIRE])).map(b"".join))
def test_our_wire_reader_agrees_with_protobufs(data):
    assert outcome(split, data) == outcome(lambda whole: wire.parse_request(whole, None), data)


@examples(150)
@given(
    st.sampled_from([*sorted(INTEGERS), "FP64"]),
    st.sampled_from([[[1, 0], [1, 1]], [1, 0, 1, 1.0]]).flatmap(mutated),
)
def test_numbers_that_are_accepted_are_the_ones_that_were_sent(datatype, values):
    entry = {"name": "t", "datatype": datatype, "shape": [2, 2], "data": values}
    for read, body in (
        (lambda body, signature: decode_request(body, None, signature), {"inputs": [entry]}),
        (tfs_requests.decode_request, {"inputs": {"t": values}}),
    ):
        try:
            tensor = read(json.dumps(body).encode(), taking(datatype)).tensors["t"]
        except (BadRequest, TooLarge):
            continue
        sent = np.array(values, object).ravel().tolist()
        assert all(type(value) in (int, float) for value in sent)
        exactly = float if datatype == "FP64" else int
        assert repr(tensor.ravel().tolist()) == repr([*map(exactly, sent)])
        assert datatype == "FP64" or tensor.ravel().tolist() == sent
