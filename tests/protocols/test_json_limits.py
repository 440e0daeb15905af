import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.engine.errors import BadRequest
from inference.protocols import json_limits
from registry.contract.limits import JSON_DEPTH

tricky = st.text('[]{},"\\a', max_size=6)
documents = st.recursive(
    st.integers() | tricky,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(tricky, inner, max_size=3),
)


def depth(value):
    if not isinstance(value, list | dict):
        return 0
    return 1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)


@given(documents, st.integers(0, 12))
def test_depth_is_exact_whatever_strings_hold_and_wherever_a_piece_ends(document, offset):
    def nested(levels):
        around = levels - depth(document)
        padding = " " * (json_limits._PIECE_BYTES - around - offset)
        return f"{'[' * around}{padding}{json.dumps(document)}{']' * around}".encode()

    json_limits.check(nested(JSON_DEPTH.value))
    with pytest.raises(BadRequest, match="nested too deeply"):
        json_limits.check(nested(JSON_DEPTH.value + 1))
