"""What the graph alone says of a model's process and of its batches."""

import numpy as np
import pytest

from inference.engine.graph.safety.assessment import assess
from inference.engine.graph.signatures import signature_of
from inference.engine.graph.warmup import likely_shapes
from inference.engine.runtime import ops
from registry.contract.isolation import placement
from registry.contract.serving import Settings
from registry.contract.specs import ModelInfo
from tests import hazards, models
from tests.hazards import size_of
from tests.models import build, parameter, unary

I = np.int64  # noqa: E741
TABLE = np.ones((6, 4), np.float32)


def assessed(model):
    signature = signature_of(model)
    shapes = next(likely_shapes(signature))
    return assess(model, ModelInfo(signature=signature, batchable=True, warmup_shapes=shapes))


def with_indices(function, shape=(-1, 4)):
    x, at = parameter("x", list(shape)), parameter("at", [-1, 4], "INT32")
    return build([x, at], y=function(x, at))


def self_attention(x):
    heads = ops.transpose(ops.reshape(x, I([0, 0, 2, 2]), True), I([0, 2, 1, 3]))
    weights = ops.softmax(ops.matmul(heads, heads, False, True), 3)
    mixed = ops.transpose(ops.matmul(weights, heads, False, False), I([0, 2, 1, 3]))
    flat = ops.reshape(mixed, I([-1, 4]), False)
    normal = ops.mvn(ops.matmul(flat, TABLE[:4], False, False), I([-1]), True, 1e-5, "inside_sqrt")
    return ops.gather(ops.reshape(normal, ops.shape_of(x), False), I(0), I(1))


def own_rows(x):
    rows = ops.range(I(0), ops.squeeze(size_of(x, 0), I([0])), I(1), "i64")
    return ops.gather(x, rows, I(0))


def time_major(x):
    steps = ops.cumsum(ops.transpose(x, I([1, 0, 2])), I(0))
    return ops.reduce_max(steps, I([0]))


def with_class_token(x):
    token = ops.broadcast(np.float32(1), ops.concat([size_of(x, 0), I([1])], 0))
    return ops.concat([token, x], 1)


KEEP_ROWS_APART = {
    "attention": lambda: unary(self_attention, (-1, -1, 4)),
    "embedding": hazards.attention,
    "time first": lambda: unary(time_major, (-1, 5, 4)),
    "class token": lambda: unary(with_class_token),
    "rows by their own numbers": lambda: unary(own_rows),
    "einsum": lambda: unary(lambda x: ops.einsum([x, x], "bik,bjk->bij"), (-1, 3, 3)),
    "best two": lambda: unary(lambda x: ops.relu(ops.topk(x, 2, 1, "max", "value").output(0))),
    "convolution": lambda: unary(
        lambda x: ops.convolution(x, np.ones((2, 3, 1), np.float32), [1], [0], [0], [1]), (-1, 3, 3)
    ),
    "read of its own row": lambda: with_indices(lambda x, at: ops.gather(x, at, I(1), 1)),
    "elements of its own row": lambda: with_indices(lambda x, at: ops.gather_elements(x, at, 1)),
}
MIX_ROWS = {
    "ReduceMax": lambda: unary(lambda x: ops.divide(x, ops.reduce_max(x, I([0, 1])))),
    "Softmax": lambda: unary(lambda x: ops.softmax(x, 0)),
    "CumSum": lambda: unary(lambda x: ops.cumsum(x, I(0))),
    "MatMul": lambda: unary(lambda x: ops.matmul(x, x, False, True)),
    "Einsum": lambda: unary(lambda x: ops.einsum([x, x], "ij,kj->ij")),
    "Add": lambda: unary(lambda x: ops.add(x, ops.gather(x, I([0]), I(0)))),
    "ReduceSum": lambda: unary(lambda x: ops.reduce_sum(ops.reshape(x, I([4, -1]), False), I([0]))),
    "Gather": lambda: with_indices(
        lambda x, at: ops.gather(ops.reshape(x, I([-1]), False), at, I(0))
    ),
    "GatherElements": lambda: with_indices(lambda x, at: ops.gather_elements(x, at, 0)),
    "ScatterElementsUpdate": hazards.word_counts,
    "NonZero": lambda: unary(ops.non_zero),
    "their places": lambda: unary(lambda x: ops.roll(x, I([1]), I([0]))),
    "keep the rows": lambda: unary(lambda x: ops.roll(x, I([3]), I([0]))),
}


@pytest.mark.parametrize("graph", KEEP_ROWS_APART)
def test_a_graph_that_keeps_its_rows_apart_is_batched(graph):
    info = assessed(KEEP_ROWS_APART[graph]())
    assert (info.batchable, info.safety.mixing) == (True, "")


@pytest.mark.parametrize("cause", MIX_ROWS)
def test_a_graph_in_which_a_row_can_reach_another_is_not_batched(cause):
    info = assessed(MIX_ROWS[cause]())
    assert (info.batchable, cause in info.safety.mixing) == (False, True), info.safety


def test_mixing_that_invented_values_do_not_show_is_found(tmp_path):
    def zero_if_any_is_huge(x):
        huge = ops.reduce_logical_or(ops.greater(x, np.float32(1e9)), I([0, 1]))
        return ops.select(huge, np.float32(0), x)

    info = models.inspect(models.save(unary(zero_if_any_is_huge), tmp_path)[0])
    assert (info.batchable, "ReduceLogicalOr" in info.safety.mixing) == (False, True)


def rows_as_tokens(x):
    tokens = ops.unsqueeze(x, I([0]))
    return ops.scaled_dot_product_attention(tokens, tokens, tokens)


def integer_division():
    x = parameter("x", [-1, 1], "INT32")
    return build([x], y=ops.mod(np.int32(12), x))


@pytest.mark.parametrize(
    ("graph", "isolation", "reason"),
    [
        (lambda: models.adder(1), "none", "no request can"),
        (lambda: unary(self_attention, "[?,1..8,4]"), "none", "no request can"),
        (lambda: unary(with_class_token), "none", "no request can"),
        (models.accumulator, "none", "no request can"),
        (lambda: models.adder(1, (-1, -1)), "shared", "'x' can be of any size"),
        (lambda: models.passthrough([1], "BYTES"), "shared", "'x' can be of any size"),
        (lambda: unary(self_attention, "[?,1..50000,4]"), "shared", "take much memory"),
        (MIX_ROWS["MatMul"], "shared", "grows faster"),
        (lambda: unary(rows_as_tokens), "shared", "grows faster"),
        (
            lambda: unary(lambda x: ops.add(x, ops.convert_like(ops.constant(I(1)), x))),
            "none",
            "no request",
        ),
        (hazards.attention, "shared", "its Gather"),
        (hazards.stepper, "shared", "its Range"),
        (hazards.repeater, "shared", "its Loop"),
        (integer_division, "shared", "divide an integer by zero"),
        (hazards.word_counts, "own", "ScatterElementsUpdate operation writes"),
    ],
)
def test_only_a_graph_that_no_request_can_steer_stays_in_the_server(graph, isolation, reason):
    safety = assessed(graph()).safety
    found = placement(safety, Settings())
    assert (found.isolation, reason in found.reason) == (isolation, True), found
    for chosen in ("own", "none"):
        assert placement(safety, Settings(isolation=chosen)).isolation == chosen
