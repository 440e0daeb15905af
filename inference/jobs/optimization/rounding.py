"""Rounds a convolution's weights so that their errors cancel on the calibration examples.

Neighbouring pixels and channels are much alike, so a weight that was rounded up can be offset by
rounding others down. This is the method of GPTQ (Frantar et al., 2022), which NNCF offers only for
the compression of language models.
"""

import math
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from inference.engine.datatypes import Tensor
from inference.engine.execution.slot import Inputs
from inference.engine.runtime import core, ops, ov
from inference.jobs.optimization.quantizers import Quantized, quantizers

# The inputs of this many layers are in memory together, and get this long on the samples.
_LAYERS_AT_ONCE, _SECONDS = 8, 15
_MOST_SAMPLES, _WINDOWS_A_SAMPLE = 64, 256
_MOST_WEIGHTS = 1200  # Of one output channel. The work grows with the cube of this.
_WINDOWS_A_WEIGHT = 4  # With fewer, the errors would cancel on the examples alone.
_DAMPING = 1e-3


class _Layer(NamedTuple):
    place: int
    quantizer: ov.Node  # Of its weights.
    convolution: ov.Node


def rounded_weights(model: ov.Model, samples: Sequence[Inputs]) -> dict[int, Tensor]:
    """By the place of their quantizer."""
    layers = list(_layers(model := model.clone()))
    for node in quantizers(model):
        for consumer in node.output(0).get_target_inputs():
            consumer.replace_source_output(node.input_value(0))
    rounded = {}
    for start in range(0, len(layers), _LAYERS_AT_ONCE):
        group = layers[start : start + _LAYERS_AT_ONCE]
        products, counts = _input_products(model, [each.convolution for each in group], samples)
        for layer, product, count in zip(group, products, counts, strict=True):
            if count >= _WINDOWS_A_WEIGHT * len(product) and 0 < product.trace() < math.inf:
                rounded[layer.place] = _round(layer.quantizer, product)
    return rounded


def _layers(model: ov.Model) -> Iterator[_Layer]:
    on_activations = set(Quantized(model).on_activations())
    for place, node in enumerate(quantizers(model)):
        users = [each.get_node() for each in node.output(0).get_target_inputs()]
        if place in on_activations or [each.get_type_name() for each in users] != ["Convolution"]:
            continue
        is_weights = users[0].input_value(1) == node.output(0)
        if is_weights and _weights_a_channel(users[0]) <= _MOST_WEIGHTS:
            yield _Layer(place, node, users[0])


def _input_products(
    model: ov.Model, convolutions: Sequence[ov.Node], samples: Sequence[Inputs]
) -> tuple[list[Tensor], list[int]]:
    """For each convolution, the sum of its input windows' outer products, and their number."""
    probe = _compile([each.input_value(0) for each in convolutions], model.get_parameters())
    products = [np.zeros((_weights_a_channel(each),) * 2) for each in convolutions]
    counts = [0] * len(convolutions)
    random, deadline = np.random.default_rng(0), time.monotonic() + _SECONDS
    for sample in samples[:_MOST_SAMPLES]:
        probe.infer(list(sample), share_outputs=True)
        for number, convolution in enumerate(convolutions):
            rows = _windows(probe.get_output_tensor(number).data, convolution, random)
            products[number] += rows.T @ rows
            counts[number] += len(rows)
        if time.monotonic() > deadline:
            break
    return products, counts


def _weights_a_channel(convolution: ov.Node) -> int:
    return math.prod(list(convolution.input_value(1).shape)[1:])


def _compile(outputs: Sequence[ov.Output], parameters: Sequence[ov.Node]) -> ov.InferRequest:
    model = ov.Model([ops.result(ops.convert(each, "f32")) for each in outputs], list(parameters))
    compiled = core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return compiled.create_infer_request()


def _windows(given: Tensor, convolution: ov.Node, random: np.random.Generator) -> Tensor:
    """Some of what the kernel covers as it slides over `given`, each as a row."""
    if not given.size:
        return np.empty((0, _weights_a_channel(convolution)))
    kernel = list(convolution.input_value(1).shape)[2:]
    dilations = convolution.get_attributes()["dilations"]
    spans = [(size - 1) * step + 1 for size, step in zip(kernel, dilations, strict=True)]
    padded = np.pad(given, [(0, 0), (0, 0), *((span // 2, span // 2) for span in spans)])
    windows = sliding_window_view(padded, (given.shape[1], *spans), tuple(range(1, given.ndim)))
    steps: tuple[slice, ...] = tuple(slice(None, None, step) for step in dilations)
    windows = windows[(slice(None),) * (given.ndim + 1) + steps]
    count = math.prod(places := windows.shape[: given.ndim])
    chosen = random.choice(count, min(count, _WINDOWS_A_SAMPLE), replace=False)
    return windows[np.unravel_index(chosen, places)].reshape(len(chosen), -1)


def _round(quantizer: ov.Node, product: Tensor) -> Tensor:
    """Rounds one weight of every output channel at a time, and lets the weights that remain make
    up for its error."""
    weights, low, high = _compile(quantizer.input_values()[:3], []).infer().values()
    levels = quantizer.get_attributes()["levels"]
    low, step = low.ravel(), np.maximum((high - low).ravel() / (levels - 1), 1e-30)
    energy = product.diagonal()
    order = np.argsort(-energy, kind="stable")  # The last errors stay, so the least inputs go last.
    damped = product + np.diag(_DAMPING * (energy + _DAMPING * energy.mean()))
    spread = np.linalg.cholesky(np.linalg.inv(damped[np.ix_(order, order)]))
    spread /= spread.diagonal()

    rows = weights.reshape(len(weights), -1).T[order].astype(np.float64)
    # NNCF leaves half of the first layer's range empty, or CPUs without VNNI would overflow.
    errors, reach = np.zeros_like(rows), np.abs(rows).max(axis=0)
    for number, row in enumerate(rows):
        wanted = row - spread[number, :number] @ errors[:number]
        level = np.round((wanted.clip(-reach, reach) - low) / step)
        row[:] = low + step * level.clip(0, levels - 1)
        errors[number] = wanted - row
    rounded: Tensor = rows[np.argsort(order)].T.reshape(weights.shape).astype(np.float32)
    return rounded
