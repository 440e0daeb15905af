"""Graphs through which one request can harm the server, or other requests."""

import numpy as np

from inference.engine.runtime import ops, ov
from tests.models import build, parameter

WORDS = 500


def size_of(node, *axes):
    return ops.gather(ops.shape_of(node), np.int64(axes), np.int64(0))


def word_counts():
    """It writes to the places that the request names."""
    ids = parameter("ids", [-1, -1], "INT64")
    shape = ops.concat([size_of(ids, 0), np.int64([WORDS])], 0)
    zeros, ones = (
        ops.broadcast(np.float32(0), shape),
        ops.broadcast(np.float32(1), ops.shape_of(ids)),
    )
    return build([ids], y=ops.scatter_elements_update(zeros, ids, ones, np.int64(1), "sum"))


def repeater():
    """It applies tanh `n` times, and for ever if `n` is negative."""
    x, n = parameter("x", [1, 4]), parameter("n", [1], "INT64")
    carried = ops.parameter([1, 4], np.float32)
    value, go_on = ops.result(ops.tanh(carried)), ops.result(ops.constant(np.array([True])))
    loop = ops.loop(n.output(0), ops.constant(np.array([True])).output(0))
    loop.set_function(ov.Model([value, go_on], [carried]))
    loop.set_special_body_ports([-1, 1])
    loop.set_merged_input(carried, x.output(0), value.output(0))
    return build([x, n], y=ops.relu(loop.get_iter_value(value.output(0), -1)))


def attention():
    """Its memory grows with the square of the length."""
    ids = parameter("ids", [-1, -1], "INT64")
    table = np.random.default_rng(0).random((100, 8), np.float32)
    vectors = ops.gather(table, ids, np.int64(0))
    scores = ops.matmul(vectors, vectors, False, True)
    # The second use of the scores keeps the plugin from fusing the steps into one small kernel.
    mixed = ops.matmul(ops.softmax(scores, 2), vectors, False, False)
    largest = ops.reduce_max(scores, np.int64([2]), True)
    return build([ids], y=ops.reduce_mean(ops.add(mixed, largest), np.int64([1])))


def stepper():
    """It counts to 6 in the steps that the request names. A step of 0 is a SIGFPE."""
    step = parameter("step", [1], "INT32")
    scalar = ops.squeeze(step, np.int64([0]))
    return build([step], y=ops.range(np.int32(0), np.int32(6), scalar, "i32"))
