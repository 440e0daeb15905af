import numpy as np
import pytest

from inference.engine.errors import InvalidInput
from inference.engine.execution.runner import Runner
from inference.engine.runtime import ops, ov
from tests import models
from tests.models import build, parameter

ZEROS, I = np.zeros((2, 3), np.float32), np.int64  # noqa: E741


def filled(shape):
    return ops.broadcast(np.float32(1), shape)


def elements(at):
    return ops.scatter_elements_update(ZEROS, at, filled(ops.shape_of(at)), I(1))


@pytest.fixture
def load(tmp_path):
    def load(function, shape, datatype="INT64"):
        at = parameter("at", shape, datatype)
        runner = Runner(models.unchecked(models.save(build([at], y=function(at)), tmp_path)[0]))
        assert [output.name for output in runner.signature.outputs] == ["y"]
        return lambda values: runner.run_alone(0, [np.array(values, at.element_type.to_dtype())])

    return load


@pytest.mark.parametrize(
    ("function", "shape", "good", "gives", "bad"),
    [
        (
            elements,
            [-1, -1],
            [[0], [-1]],
            [[1, 0, 0], [0, 0, 1]],
            [[[3]], [[-4]], [[-2_000_000_000]], [[0], [0], [0]]],
        ),
        (
            lambda at: ops.scatter_nd_update(
                ops.constant(ZEROS), at, ops.constant(np.float32([1]))
            ),
            [1, 2],
            [[1, 2]],
            [[0, 0, 0], [0, 0, 1]],
            [[[2, 0]], [[0, 3]], [[2_000_000_000, 0]]],
        ),
        (
            lambda at: ops.scatter_update(ZEROS, at, np.ones((1, 3), np.float32), I([0])),
            [1],
            [1],
            [[0, 0, 0], [1, 1, 1]],
            [[2], [-3]],
        ),
        (
            lambda at: ops.roll(np.float32([[1, 2], [3, 4]]), I([1]), at),
            [1],
            [-1],
            [[2, 1], [4, 3]],
            [[2], [-7], [2_000_000_000]],
        ),
        (
            lambda at: ops.dft(np.float32([[1, 0], [1, 0]]), at),
            [1],
            [0],
            [[2, 0], [0, 0]],
            [[1], [-2], [2_000_000_000]],
        ),
    ],
)
def test_a_write_outside_its_tensor_fails_the_request(load, function, shape, good, gives, bad):
    run = load(function, shape)
    for values in bad:
        error = run(values)
        assert isinstance(error, InvalidInput) and "out of range" in str(error)
        assert run(good)[0].tolist() == gives


def test_no_indices_are_no_fault_even_after_a_bad_request(load):
    run = load(elements, [2, -1], "INT32")
    assert isinstance(run([[9], [9]]), InvalidInput)
    assert run([[], []])[0].tolist() == ZEROS.tolist()


def test_indices_of_a_narrow_type_reach_a_long_axis(load):
    table, one = np.zeros(200, np.float32), np.float32([1])
    run = load(lambda at: ops.scatter_elements_update(table, at, one, I(0)), [1], "INT8")
    assert np.flatnonzero(run([5])[0]).tolist() == [5]


def test_a_read_outside_its_tensor_gives_the_nearest_element(load):
    run = load(lambda at: ops.gather_elements(np.float32([1, 2, 3]), at, 0), [-1])
    assert run([1, 2_000_000_000, -2_000_000_000])[0].tolist() == [2, 3, 1]


def test_a_write_inside_a_branch_stays_in_its_tensor(load):
    def branching(at):
        inner = [ops.parameter([2, 1], I) for _ in range(2)]
        results = [ops.result(elements(each)) for each in inner]
        node = ops.if_op(ops.greater(ops.reduce_max(at, I([0, 1])), I(0)).output(0))
        node.set_then_body(ov.Model(results[:1], inner[:1]))
        node.set_else_body(ov.Model(results[1:], inner[1:]))
        node.set_input(at.output(0), *inner)
        return ops.relu(node.set_output(*results))

    run = load(branching, [2, 1])
    assert run([[2_000_000_000], [-2_000_000_000]])[0].tolist() == [[0, 0, 1], [1, 0, 0]]
