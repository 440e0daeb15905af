"""A long request is read by another parser than a short one, and nobody can tell."""

import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.engine.datatypes import DTYPES
from inference.engine.errors import BadRequest, ServingError
from inference.protocols.kserve import long_arrays
from inference.protocols.kserve.requests import decode_request
from registry.contract.specs import Signature, TensorSpec

ODD = ["true", "null", '"a"', '"]"', "{}", "[1]", "[]", "NaN", "-Infinity", "1e999", "01", "1.", ""]
EDGES = ["-0", "-0.0", "3.0", "65504", "65520", "3.4028235e38", "3.5e38", "1e-999", "1E2"]
EDGES += [
    str(sign * 2**bits + step)
    for bits in (7, 8, 31, 53, 63, 64)
    for sign in (1, -1)
    for step in (-1, 0, 1)
]
PLAIN = st.integers(0, 100).map(str) | st.floats(allow_nan=False, allow_infinity=False).map(repr)


def outcome(text, datatype, *, long):
    body = (text + " " * long_arrays.MIN_BYTES * long).encode()
    try:
        request = decode_request(body, None, Signature((TensorSpec("a", datatype, None),), ()))
    except ServingError as error:
        return type(error), str(error)
    return request.id, {n: (t.dtype, t.shape, repr(t.tolist())) for n, t in request.tensors.items()}


def tensor(name, datatype, values, count=None):
    shape = [len(values) if count is None else count]
    return (
        f'{{"name":"{name}","datatype":"{datatype}","shape":{shape},"data": [{",".join(values)}]}}'
    )


@pytest.mark.parametrize("datatype", DTYPES)
def test_every_edge_and_oddity_gives_the_same_value_or_error(datatype):
    for value in ODD + EDGES:
        for count in (1, 2):
            text = f'{{"inputs":[{tensor("a", datatype, ["1", value], count)}]}}'
            assert outcome(text, datatype, long=True) == outcome(text, datatype, long=False), text


@given(
    datatype=st.sampled_from(["FP16", "FP32", "FP64", "INT8", "UINT64"]),
    arrays=st.lists(st.lists(PLAIN | st.sampled_from(EDGES + ODD), max_size=3), max_size=3),
    extra=st.sampled_from(
        [
            "",
            '"data":[1],',
            '"id":"\\"data\\":[1]",',
            '"x\\"data":[2],',
            '"parameters":{"data":[3]},',
            ",",
        ]
    ),
)
def test_several_inputs_and_other_keys_named_data(datatype, arrays, extra):
    inputs = ",".join(tensor(f"t{n}", datatype, values) for n, values in enumerate(arrays))
    text = f'{{{extra}"inputs":[{inputs}]}}'
    assert outcome(text, datatype, long=True) == outcome(text, datatype, long=False)


@pytest.mark.parametrize("datatype", ["FP32", "INT8"])
@pytest.mark.parametrize("piece_bytes", range(1, 8))
def test_it_does_not_matter_where_an_array_is_cut_into_pieces(datatype, piece_bytes, monkeypatch):
    monkeypatch.setattr(long_arrays, "_PIECE_BYTES", piece_bytes)
    for odd in [*ODD, " " * 9, "300", "7"]:
        for position in range(4):
            values = ["1", " 22", "-3 "]
            values.insert(position, odd)
            for count in (3, 4):
                text = f'{{"inputs":[{tensor("a", datatype, values, count)}]}}'
                quick, plain = (outcome(text, datatype, long=long) for long in (True, False))
                assert quick == plain, text


def test_plain_numbers_do_take_the_quick_way():
    body = f'{{"inputs":[{tensor("a", "FP32", ["1", "2.5"])}]}}'.encode()
    spans = long_arrays.cut_out(body, len(body))[1].values()
    read = [long_arrays.read(body, span, "FP32") for span in spans]
    assert [each.tolist() for each in read if isinstance(each, np.ndarray)] == (
        [[1, 2.5]] if sys.version_info < (3, 14) else []
    )


def test_a_number_too_large_for_a_float_is_not_taken_for_infinity():
    body = f'{{"inputs":[{tensor("a", "FP32", ["NaN", "1e999"])}]}}'.encode()
    with pytest.raises(BadRequest, match="1e999 is too large"):
        decode_request(body, None, Signature((TensorSpec("a", "FP32", None),), ()))


def test_more_values_than_the_quick_parser_can_count_are_all_read():
    count = 2**24 + 1000
    text = f'{{"inputs":[{tensor("a", "BOOL", ["1," * (count - 1) + "1"], count)}]}}'
    request = decode_request(text.encode(), None, Signature((TensorSpec("a", "BOOL", None),), ()))
    assert request.tensors["a"].sum() == count
