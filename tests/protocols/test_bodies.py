import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.engine.errors import BadRequest
from inference.protocols import json_text
from inference.protocols.kserve import generate
from inference.protocols.sampling import SamplingBody


@given(st.lists(st.sampled_from(["\ud83d", "\ude42", "\\", "ud83d", "ude42", "é", '"'])))
def test_lone_surrogates_are_replaced_as_a_utf16_decoder_would(pieces):
    text = "".join(pieces)
    wanted = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    assert json_text.decode(json.dumps(text).encode()) == wanted


def test_the_work_of_replacing_is_bounded():
    most = json_text.MAX_REPLACEMENTS
    assert json_text.decode(json.dumps("\ud83d" * most).encode()) == "\ufffd" * most
    with pytest.raises(msgspec.DecodeError):
        json_text.decode(json.dumps("\ud83d" * (most + 1)).encode())


@pytest.mark.parametrize("name", ["sampling_parameters", "stop_words", "tools", "guided_regex"])
def test_generate_refuses_what_would_limit_its_answer(name):
    with pytest.raises(BadRequest, match=f"'{name}' is not supported"):
        generate.GenerateBody.of({"text_input": "a", name: "x"}, [])


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("max_tokens", 1.5, "it must be a whole number"),
        ("max_tokens", -1, "it must be at least 0"),
        ("temperature", 3, "it must be at most 2"),
        ("stop", 1, "it must be a text or a list"),
        ("stop", ["a"] * 33, "its length must be at most 32"),
    ],
)
def test_a_wrong_value_is_explained_without_type_names(name, value, reason):
    with pytest.raises(BadRequest) as caught:
        SamplingBody.of({name: value})
    assert str(caught.value) == f"'{name}' is not valid: {reason}."
