import numpy as np
import pytest

from inference.engine.runtime import core, ops, ov
from inference.jobs.optimization.quantizers import Quantized, quantizers
from inference.jobs.optimization.rounding import rounded_weights


def convolution(kernel, dilation=1, room=1):
    """Three channels in and eight out, with a quantizer on the weights."""
    weights = np.random.default_rng(0).normal(size=(8, 3, *kernel)).astype(np.float32)
    high = room * np.abs(weights).max(axis=tuple(range(1, weights.ndim)), keepdims=True)
    x, rank = ops.parameter([1, 3, *[-1] * len(kernel)], np.float32), len(kernel)
    quantizer = ops.fake_quantize(weights, -high, high, -high, high, 255)
    pads = [size // 2 * dilation for size in kernel]
    y = ops.convolution(x, quantizer, [1] * rank, pads, pads, [dilation] * rank)
    return ov.Model([y], [x])


def smooth(shape, count, seed):
    """As in a photo, neighbours and channels are much alike."""
    random = np.random.default_rng(seed)
    noise = random.normal(size=(count, 1, 3, *shape)) / 20
    return [[(random.normal(2, 1) + each).astype(np.float32)] for each in noise]


def answers(model, samples):
    compiled = core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return np.array([compiled(each)[0] for each in samples])


@pytest.mark.parametrize(
    ("kernel", "dilation", "shape"),
    [((3, 3), 1, (30, 20)), ((5,), 2, (400,)), ((4, 1), 1, (60, 9))],
)
def test_errors_cancel_on_other_inputs_too(kernel, dilation, shape):
    model, others = convolution(kernel, dilation), smooth(shape, 4, seed=2)
    quantized = Quantized(model, rounded_weights(model, smooth(shape, 8, seed=1)))
    exact = answers(Quantized(model).without([0]), others)
    plain, ours = (
        np.square(answers(each, others) - exact).mean() for each in (model, quantized.without([]))
    )
    assert ours < plain / 3
    np.testing.assert_array_equal(answers(quantized.without([0]), others), exact)


@pytest.mark.parametrize(
    "given", [np.ones((1, 3, 2, 2)), np.zeros((1, 3, 20, 20)), np.full((1, 3, 20, 20), np.nan)]
)
def test_inputs_that_say_too_little_leave_the_rounding_plain(given):
    assert rounded_weights(convolution((3, 3)), [[given.astype(np.float32)]] * 4) == {}


def test_weights_stay_out_of_a_range_that_was_left_empty_against_overflow():
    model = convolution((3, 3), room=2)
    (rounded,) = rounded_weights(model, smooth((30, 20), 8, seed=1)).values()
    (quantizer,) = quantizers(model)
    levels = rounded / quantizer.input_value(2).node.data * 127
    np.testing.assert_allclose(levels, levels.round(), atol=1e-3)
    assert np.abs(levels.round()).max() <= 64
