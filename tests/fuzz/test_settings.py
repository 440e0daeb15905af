"""Shapes, layouts and the other settings that people type."""

import json
from contextlib import suppress

import msgspec
from django.urls import resolve
from hypothesis import assume, given
from hypothesis import strategies as st

from inference.engine.runtime import ov
from inference.protocols.router import Router
from registry import policy
from registry.contract import names, preprocessing, shapes, sizes
from registry.contract.serving import FIELDS, Settings
from registry.contract.validation import check_settings
from registry.errors import BadSetting
from registry.models import Model
from tests.fuzz.strategies import damaged, examples, some_of
from tests.protocols.replica import services

MARKS = (*"()[],:.-?19eN", "...", "auto", "\u0661", "9" * 5000, " " * 40)
# Each parser, a text for it, and what writes its result as a text again.
PARSERS = [
    (shapes.parse_shape, "(1,-1,2:30)", lambda s: "auto" if s is None else shapes.format_shape(s)),
    (shapes.parse_dimension, "1:8", lambda size: str(size.describe())),
    (shapes.parse_layout, "N?C:N...C", ":".join),
    (preprocessing.parse_scale, "[1.5,-2e3]", lambda numbers: str([*numbers] or "")),
    (preprocessing.parse_precision, "uint8:fp32", lambda sides: ":".join(sides or ())),
    (policy.parse, "latest 2", policy.describe),
    (policy.parse, "1, 30", policy.describe),
    (sizes.parse_size, "1.5 GiB", str),
]


@examples(200)
@given(st.sampled_from(PARSERS), st.data())
def test_a_text_is_refused_in_our_words_or_can_be_written_back(parser, data):
    parse, text, write = parser
    try:
        parsed = parse(data.draw(damaged(text, *MARKS)))
    except ValueError as error:
        assert type(error) is ValueError and str(error).endswith(".")  # Python's have no stop.
    else:
        assert parse(write(parsed)) == parsed


@examples(60)
@given(damaged("N?C:N...C", *MARKS, *"CHWD"))
def test_openvino_takes_every_layout_that_we_do(text):
    with suppress(ValueError):
        for side in shapes.parse_layout(text):
            assert ov.Layout(side).has_name("C") == ("C" in side)


@examples(100)
@given(
    some_of(
        **{"target_device": ["AUTO:GPU.1,CPU"], "batch_size": ["1:8", "auto"], "mean": ["[1,2]"]},
        **{"shape": ["(1,2)", "auto"], "color_format": ["BGR:RGB"], "precision": ["uint8:fp32"]},
        **{"kind": ["rerank"], "chat_template": ["{{ a }}"], "pooling": ["CLS"]},
    ),
    st.sampled_from([1, "a", True, float("nan"), float("inf"), 10**30, None]),
    st.data(),
)
def test_settings_that_pass_fit_their_columns(texts, value, data):
    typed = {k: data.draw(st.just(text) | damaged(text, *MARKS)) for k, text in texts.items()}
    settings = Settings(**typed, plugin_config={"NUM_STREAMS": value})
    try:
        check_settings(settings)
    except BadSetting as error:
        assert error.field in FIELDS
        return
    stored = json.dumps(msgspec.to_builtins(settings), allow_nan=False, ensure_ascii=False)
    assert b"\\u0000" not in stored.encode().replace(b"\\\\", b"")
    for field, text in typed.items():
        assert len(text) <= (Model._meta.get_field(field).max_length or len(text))


WORDS = ("models", "versions", "aliases", "infer", "ready", "labels", "trace", "index", "1", "a.b")
ROUTER = Router(services())
SEGMENTS = st.sampled_from(WORDS) | st.text("a1_.+-é", min_size=1, max_size=3)


@examples(80)
@given(st.lists(SEGMENTS, min_size=1, max_size=2).map("/".join))
def test_every_route_finds_a_name_that_is_allowed(name):
    try:
        names.check_name(name)
    except BadSetting:
        assume(False)
    for ending in ("", "/infer", "/versions/1", "/versions/infer/ready"):
        assert ROUTER.match(f"/v2/models/{name}{ending}")[1][0] == name
    for ending in ("", ":predict", "/metadata", "/labels/a:predict"):
        assert ROUTER.match(f"/v1/models/{name}{ending}")[1][0] == name
    for ending in ("", "versions/", "versions/1/", "aliases/reload/", "aliases/versions/"):
        assert resolve(f"/api/models/{name}/{ending}").kwargs["name"] == name
