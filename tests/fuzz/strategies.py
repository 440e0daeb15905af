"""Ways to spoil an input that is nearly right, which gets further than a random one.

`FUZZ_TIMES=100 pytest tests/fuzz` runs a hundred times the examples, and new ones on each run.
"""

import copy
import itertools
import json
import math
import os

from hypothesis import settings
from hypothesis import strategies as st

TIMES = int(os.environ.get("FUZZ_TIMES", "1"))
PLACES = st.lists(st.integers(0, 1000), max_size=30)

_BITS = (7, 8, 31, 32, 53, 63, 64)
_EDGES = {
    bool: [False, True],
    int: [0, 1, -1, 2, 3, 10**400, *(n for b in _BITS for n in (2**b - 1, 2**b, -(2**b) - 1))],
    float: [0.0, -0.0, 0.5, 1.0, 2.0, -1.5, 1e-30, 5e-324, 1e39, 1e308, math.inf, math.nan],
    str: ["", " ", "0", "\0", "\n", '"', "\\", "%s", "é中🙂", "\u2028", "\ud800", "x" * 1001],
    bytes: [b"", b"\0", b"\xff", b"a\0", bytes(4), bytes(16), b"\xff" * 4],
    list: [[], [[]], [None]],
    dict: [{}, {"": {}}],
    type(None): [None],
}
_EDITS = st.sampled_from(["alike"] * 5 + ["other", "other", "drop", "repeat", "wrap", "add"])


def examples(count):
    return settings(max_examples=count * TIMES, derandomize=TIMES == 1, print_blob=True)


def cut(whole, places):
    edges = [0, *sorted(place % (len(whole) + 1) for place in places), len(whole)]
    return [whole[start:end] for start, end in itertools.pairwise(edges)]


def some_of(**choices):
    """An object with a few of these keys, each with one of its values."""
    pairs = [(key, value) for key, values in choices.items() for value in values]
    return st.lists(st.sampled_from(pairs), max_size=4).map(dict)


@st.composite
def mutated(draw, document, *words):
    """Up to three edits. New values are edges, `words`, or other parts of the document."""
    root = [copy.deepcopy(document)]
    for _ in range(draw(st.sampled_from([1, 1, 2, 0, 3]))):
        places = list(_places(root))
        parent, key = draw(st.sampled_from(places[::-1]))
        old, edit = parent[key], draw(_EDITS)
        edges = (_EDGES[kind] for kind in _EDGES if kind is not bytes or type(old) is bytes)
        values = [*words, *itertools.chain(*edges), *(p[k] for p, k in places)]
        fitting = [value for value in values if edit != "alike" or type(value) is type(old)]
        new = copy.deepcopy(draw(st.sampled_from(fitting)))
        if edit == "drop" and parent is not root:
            del parent[key]
        elif edit == "repeat" and isinstance(parent, list):
            parent.insert(key, copy.deepcopy(old))
        elif edit == "add" and isinstance(parent, dict):
            keys = [each for each in (*words, *(k for _, k in places), "\0") if type(each) is str]
            parent[draw(st.sampled_from(keys))] = new
        else:
            parent[key] = [old] if edit == "wrap" else new
    return root[0]


@st.composite
def damaged(draw, whole, *words):
    """A text or bytes, with up to three stretches lost, doubled or replaced, or cut off."""
    for _ in range(draw(st.sampled_from([1, 2, 3]))):
        start = draw(st.integers(0, len(whole)))
        end = start + draw(st.sampled_from([0, 1, 1, 2, 8, len(whole)]))
        new = draw(st.sampled_from([whole[:0], whole[start:end] * 2, *words, *_EDGES[type(whole)]]))
        whole = whole[:start] + new + whole[end:]
    return whole


def spoiled_json(document, *words):
    """Mostly valid JSON, since a parser that is not ours refuses the rest."""
    edited = mutated(document, *words).map(lambda each: json.dumps(each).encode())
    marks = (b"NaN", b"1e999", b"\\u", *(bytes([mark]) for mark in b'[]{},:"-.e'))
    broken = damaged(json.dumps(document).encode(), *marks)
    return st.sampled_from([edited, edited, edited, broken]).flatmap(lambda chosen: chosen)


def _places(parent):
    for key in list(parent) if isinstance(parent, dict) else range(len(parent)):
        yield parent, key
        if isinstance(parent[key], dict | list):
            yield from _places(parent[key])
