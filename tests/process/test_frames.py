import math
from pathlib import Path
from typing import Any

import msgspec
import pytest

from inference.process.frames import FrameReader, encode


class Typed(msgspec.Struct):
    data: bytes
    path: Path
    numbers: tuple[int, ...]
    by_number: dict[int, float]
    free: Any = None


def carried(message, kind=Any):
    (received,) = FrameReader().feed(encode(message), kind)
    return received


def test_messages_survive_being_cut_at_any_point():
    messages = [{"a": "\n"}, [], 2**70, b"\n\0"]
    stream = b"".join(map(encode, messages))
    for size in range(1, len(stream) + 1):
        reader = FrameReader()
        pieces = [stream[start : start + size] for start in range(0, len(stream), size)]
        assert [each for piece in pieces for each in reader.feed(piece, Any)] == messages


def test_bytes_travel_as_they_are():
    data = bytes(range(256)) * 100
    assert data in encode([data]) and len(encode([data])) < len(data) + 20


@pytest.mark.parametrize("number", [1, 2**64 - 1, 2**64, -(2**63), -(2**63) - 1, 10**400])
def test_typed_fields_and_integers_of_any_size_arrive_exactly(number):
    message = Typed(b"\xff", Path("/a/é"), (number,), {1: 0.1}, {"z": [number, 1.0], "a": True})
    assert repr(carried(message, Typed)) == repr(message)


def test_untyped_values_keep_their_keys_and_floats_and_tuples_become_lists():
    received = carried({1: (math.nan, -math.inf, -0.0)})
    assert repr(received) == "{1: [nan, -inf, -0.0]}"


@pytest.mark.parametrize("beside", [0, 2**64])
@pytest.mark.parametrize(
    ("value", "error"), [("\ud83d", UnicodeEncodeError), (object(), TypeError)]
)
def test_what_cannot_be_encoded_fails_in_the_sender(beside, value, error):
    with pytest.raises(error):
        encode([beside, value])
