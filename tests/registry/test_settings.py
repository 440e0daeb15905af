import pytest

from registry import policy
from registry.contract.names import check_name
from registry.contract.serving import Settings
from registry.contract.shapes import format_shape, parse_layout, parse_shape
from registry.contract.validation import check_settings
from registry.errors import BadSetting


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("(1,3,224,224)", "[1, 3, 224, 224]"),
        (" [ -1, 3, 200 : 500 ] ", "[-1, 3, 200:500]"),
        ("(?,4)", "[-1, 4]"),
        ("(4,)", "[4]"),
        ("()", "[]"),
        ("AUTO", "[...]"),
    ],
)
def test_shapes_are_read_as_people_write_them(text, shape):
    assert format_shape(parse_shape(text)) == shape


def test_a_layout_names_the_client_first():
    assert parse_layout("nhwc:nchw") == ("NHWC", "NCHW")
    assert parse_layout("N...") == ("N...", "N...")


@pytest.mark.parametrize(
    ("field", "value", "says"),
    [
        ("shape", "1,3", "is not a shape"),
        ("shape", "(1,x)", "'x' is not a size"),
        ("shape", "(1,,3)", "is not a size"),
        ("shape", "(8:2)", "write 2:8"),
        ("shape", "(0,3)", "holds nothing"),
        ("shape", f"({'9' * 5000})", "is not a size"),
        ("shape", [1, 3], "Give one text"),
        ("shape", {"x": 4}, "Give one text"),
        ("batch_size", "-2", "is not a size"),
        ("layout", "NHWC:NCHW:N", "is not a layout"),
        ("layout", "NNC", "axis N twice"),
        ("layout", "?" * 33, "at most 32 axes"),
        pytest.param("layout", "?" * 1_000_000 + "x", "is not a layout", id="long"),
        ("scale", "1e-60", "cannot be 0"),
        ("precision", f"uint8{' ' * 30}:fp32", "at most 30 characters"),
        ("target_device", f"AUTO:{'CPU,' * 30}CPU", "at most 100 characters"),
        ("plugin_config", {"NUM_STREAMS": float("inf")}, "must be a text"),
        ("target_device", "TPU", "is not a device"),
        ("target_device", "AUTO:", "is not a device"),
        ("plugin_config", {"CACHE_DIR": "/etc"}, "'CACHE_DIR' cannot be set"),
        ("plugin_config", {"NUM_STREAMS": [1]}, "must be a text"),
        ("plugin_config", [], "Give an object"),
        ("nireq", 1000, "from 0 to 256"),
        ("timeout_seconds", float("nan"), "Give a number"),
        ("max_queue_size", 0, "from 1"),
    ],
)
def test_a_bad_setting_is_named_and_explained(field, value, says):
    with pytest.raises(BadSetting, match=says) as refusal:
        check_settings(Settings(**{field: value}))
    assert refusal.value.field == field


@pytest.mark.parametrize(
    ("text", "chosen"),
    [("latest", [7]), ("latest 2", [3, 7]), ("all", [1, 3, 7]), ("1, 7, 9", [1, 7])],
)
def test_policies_choose_among_ready_versions(text, chosen):
    parsed = policy.parse(text)
    policy.check_policy(parsed)
    assert policy.choose(parsed, [7, 1, 3]) == chosen
    assert policy.describe(parsed) == text


@pytest.mark.parametrize(
    "value",
    [
        "latest",
        {},
        {"latest": {"num_versions": 0}},
        {"latest": {"num_versions": True}},
        {"latest": {"versions": 2}},
        {"specific": {"versions": []}},
        {"specific": {"versions": ["1"]}},
        {"all": {}, "latest": {}},
    ],
)
def test_malformed_policies_are_refused(value):
    with pytest.raises(ValueError, match="A version policy is one of"):
        policy.check_policy(value)


@pytest.mark.parametrize(
    "name", ["resnet", "team/resnet-50", "v1.2_b", "ready", "a/readys", "模型"]
)
def test_good_names_pass(name):
    assert check_name(name) is None


@pytest.mark.parametrize(
    "name", ["", "a b", "a/b/c", "a@b", "a:b", "..", "/a", "a\n", "team/ready", "x" * 201]
)
def test_bad_names_are_refused(name):
    with pytest.raises(BadSetting):
        check_name(name)
