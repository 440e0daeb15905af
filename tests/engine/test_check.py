import shutil

import numpy as np
import pytest

from inference.engine.errors import LoadError
from inference.engine.graph import inlining
from inference.engine.runtime import ops, ov
from tests import models
from tests.models import unary

pytestmark = pytest.mark.full


@pytest.fixture
def inspect(tmp_path):
    return lambda model, **settings: models.inspect(models.save(model, tmp_path)[0], **settings)


def shapes(info):
    signature = info.signature
    return [spec.shape_text for spec in signature.inputs + signature.outputs]


def stateful():
    x = models.parameter("x", [-1, 4])
    variable = ov.op.util.VariableInfo()
    variable.data_shape, variable.data_type = ov.PartialShape([-1, 4]), ov.Type.f32
    variable.variable_id = "total"
    variable = ov.op.util.Variable(variable)
    total = ops.add(ops.read_value(ops.multiply(x, np.float32(0)), variable), x)
    return ov.Model([ops.result(total)], [ops.assign(total, variable)], [x])


def embeddings_scaled_by_the_whole_batch():
    ids = models.parameter("ids", [-1, 2], "INT64")
    table = np.arange(100, dtype=np.float32).clip(1).reshape(100, 1)  # Ids 0 and 1 look alike.
    rows = ops.gather(table, ids, np.int64(0))
    return models.build([ids], y=ops.divide(rows, ops.reduce_max(rows, np.int64([0, 1, 2]))))


def over_rows(reduce):
    return lambda x: reduce(x, np.int64([0]), True)


@pytest.mark.parametrize(
    ("model", "batchable"),
    [
        (lambda: models.adder(1), True),
        (lambda: models.adder(1, "[1..8,4]"), True),
        (lambda: models.adder(1, [-1]), True),
        (lambda: unary(lambda x: ops.softmax(x, 1)), True),
        (models.sum_and_difference, True),
        (models.positions, True),
        (lambda: models.adder(1, [1, 4]), False),
        (lambda: models.adder(1, []), False),
        (lambda: unary(lambda x: ops.softmax(x, 0)), False),
        (lambda: unary(lambda x: ops.cum_sum(x, np.int64(0))), False),
        (lambda: unary(over_rows(ops.reduce_sum)), False),
        (lambda: unary(lambda x: ops.divide(x, over_rows(ops.reduce_max)(x))), False),
        (lambda: unary(lambda x: ops.transpose(x, np.int64([1, 0])), [-1, 3]), False),
        # A faint dependence, as when a whole batch shares one quantization scale.
        (
            lambda: unary(
                lambda x: ops.add(x, ops.multiply(over_rows(ops.reduce_max)(x), np.float32(1e-4)))
            ),
            False,
        ),
        (stateful, False),
        (embeddings_scaled_by_the_whole_batch, False),
    ],
)
def test_batching_is_on_only_where_rows_are_independent(inspect, model, batchable):
    assert inspect(model()).batchable is batchable


def sized_by_its_input(x):
    length = ops.convert(ops.reduce_max(x, np.int64([0, 1]), False), np.int64)
    return ops.add(
        x, ops.reduce_sum(ops.range(np.int64(0), length, np.int64(1), "f32"), np.int64(0))
    )


@pytest.mark.parametrize(
    ("model", "limit", "quick"),
    [
        (lambda: models.adder(1), 60, True),
        (lambda: models.adder(1, [2, 4]), 60, True),
        (lambda: models.adder(1), 0, False),
        (lambda: models.adder(1, [-1, -1]), 60, False),
        (lambda: unary(lambda x: ops.softmax(x, 0)), 60, False),
        (lambda: unary(sized_by_its_input, [1, 4]), 60, False),
    ],
)
def test_a_model_is_quick_only_if_no_request_can_slow_it(inspect, monkeypatch, model, limit, quick):
    monkeypatch.setattr(inlining, "LIMIT_SECONDS", limit)
    assert inspect(model()).quick is quick


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"batch_size": "-1"}, ["[-1, 3, 8, 8]"] * 2),
        ({"batch_size": "1:4"}, ["[1:4, 3, 8, 8]"] * 2),
        ({"shape": "(2,3,4:16,-1)", "batch_size": "9"}, ["[2, 3, 4:16, -1]"] * 2),
        ({"shape": {"x": "auto"}}, ["[-1, -1, -1, -1]"] * 2),
        ({"layout": "NHWC:NCHW"}, ["[1, 8, 8, 3]", "[1, 3, 8, 8]"]),
        ({"layout": {"y": "NHWC:NCHW"}}, ["[1, 3, 8, 8]", "[1, 8, 8, 3]"]),
        ({"layout": "NHWC:NCHW", "shape": "(1,5,6,3)"}, ["[1, 5, 6, 3]", "[1, 3, 5, 6]"]),
        ({"layout": "CHWN", "batch_size": "2"}, ["[1, 3, 8, 2]"] * 2),
    ],
)
def test_settings_reshape_the_model(inspect, settings, expected):
    info = inspect(models.adder(1, [1, 3, 8, 8]), **settings)
    assert shapes(info) == expected
    assert [spec.name for spec in info.signature.inputs + info.signature.outputs] == [
        "x",
        "y",
    ]


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"shape": "(1,4)"}, "must name its input.*has 2: a, b"),
        ({"shape": {"c": "(1,4)"}}, "names 'c', but this model has a, b"),
        ({"shape": {"a": "(1,4)", "b": "(1,5)"}}, "shape or batch size does not suit"),
        ({"layout": {"a": "NHWC:NCHW"}}, "layout does not suit"),
        ({"target_device": "GPU.57"}, "no GPU.57 here. The devices are: CPU"),
        ({"plugin_config": {"NUM_STREAMS": "many"}}, "could not compile.*streams.*many"),
    ],
)
def test_settings_that_do_not_suit_the_model_say_why(inspect, settings, says):
    with pytest.raises(LoadError, match=says) as refusal:
        inspect(models.sum_and_difference(), **settings)
    assert ".cpp" not in str(refusal.value)


def test_a_model_that_refuses_invented_input_is_ready_with_a_warning(inspect):
    info = inspect(unary(lambda x: ops.reshape(x, np.int64([-1, 7]), False), [-1, -1]))
    assert "did not run on invented input" in info.warning
    assert (info.batchable, info.warmup_shapes) == (False, None)


def test_an_input_with_no_rank_asks_for_a_shape(inspect):
    with pytest.raises(LoadError, match="Input 'x' has no rank"):
        inspect(models.adder(1, "..."))
    assert shapes(inspect(models.adder(1, "..."), shape="(-1,2)")) == ["[-1, 2]"] * 2


def test_outputs_without_names_are_numbered(inspect):
    x = models.parameter("x", [1])
    info = inspect(ov.Model([ops.relu(x), ops.abs(x)], [x]))
    assert [spec.name for spec in info.signature.outputs] == ["out_0", "out_1"]


@pytest.mark.parametrize(
    ("entry", "cut"),
    [
        ("linear.tflite", "linear.tflite"),
        ("frozen.pb", "frozen.pb"),
        ("saved_model", "saved_model/variables/variables.data-00000-of-00001"),
        ("paddle/linear.pdmodel", "paddle/linear.pdiparams"),
        ("linear.onnx", "linear.onnx"),
    ],
)
def test_a_cut_off_file_is_told_to_copy_again(tmp_path, entry, cut):
    folder = shutil.copytree(models.FIXTURES, tmp_path / "copy")
    models.linear_onnx(folder / "linear.onnx")
    content = (folder / cut).read_bytes()
    (folder / cut).write_bytes(content[: len(content) // 2])
    with pytest.raises(LoadError, match=r"cut off or damaged\. Copy or export") as refusal:
        models.inspect(folder / entry)
    assert str(tmp_path) not in str(refusal.value)


def test_a_saved_model_without_its_variables_says_so(tmp_path):
    shutil.copy(models.FIXTURES / "saved_model/saved_model.pb", tmp_path)
    with pytest.raises(LoadError, match="variables/ folder is missing"):
        models.inspect(tmp_path)


def test_missing_external_data_is_named(tmp_path):
    path = models.linear_onnx(tmp_path / "m.onnx", external="m.data")
    (tmp_path / "m.data").unlink()
    with pytest.raises(LoadError, match=r"keeps its weights in 'm\.data', which is missing"):
        models.inspect(path)


def test_an_unknown_operation_is_named(tmp_path):
    with pytest.raises(LoadError, match=r"cannot convert 'm\.onnx'.*Frobnicate"):
        models.inspect(models.linear_onnx(tmp_path / "m.onnx", operation="Frobnicate"))
