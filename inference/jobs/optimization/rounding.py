"""Rounds a convolution's weights so that their errors cancel on the calibration examples.

Neighbouring pixels and channels are much alike, so a weight that was rounded up can be offset by
rounding others down. This is the method of GPTQ (Frantar et al., 2022), which NNCF offers only for
the compression of language models.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from inference.engine.datatypes import Tensor
from inference.engine.execution.slot import Inputs
from inference.engine.runtime import core, ops, ov
from inference.jobs.optimization.quantizers import Quantized, quantizers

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
    if not (layers := list(_layers(model := model.clone()))):
        return {}
    grids = [_constants(layer.quantizer.input_values()[:3]) for layer in layers]
    for node in quantizers(model):
        for consumer in node.output(0).get_target_inputs():
            consumer.replace_source_output(node.input_value(0))
    probe = _compile([layer.convolution.input_value(0) for layer in layers], model.get_parameters())

    random = np.random.default_rng(0)
    products = [np.zeros((weights[0].size,) * 2) for weights, _, _ in grids]
    counts = [0] * len(layers)
    for sample in samples[:_MOST_SAMPLES]:
        probe.infer(list(sample), share_outputs=True)
        for number, layer in enumerate(layers):
            given, kernel = probe.get_output_tensor(number).data, grids[number][0].shape[2:]
            dilations = layer.convolution.get_attributes()["dilations"]
            rows = _windows(given, kernel, dilations, random)
            products[number] += rows.T @ rows
            counts[number] += len(rows)
    return {
        layer.place: _round(grid, layer.quantizer.get_attributes()["levels"], product)
        for layer, grid, product, count in zip(layers, grids, products, counts, strict=True)
        if count >= _WINDOWS_A_WEIGHT * len(product) and 0 < product.trace() < math.inf
    }


def _layers(model: ov.Model) -> Iterator[_Layer]:
    on_activations = set(Quantized(model).on_activations())
    for place, node in enumerate(quantizers(model)):
        users = [each.get_node() for each in node.output(0).get_target_inputs()]
        if place in on_activations or [each.get_type_name() for each in users] != ["Convolution"]:
            continue
        is_weights = users[0].input_value(1) == node.output(0)
        if is_weights and math.prod(list(node.shape)[1:]) <= _MOST_WEIGHTS:
            yield _Layer(place, node, users[0])


def _compile(outputs: Sequence[ov.Output], parameters: Sequence[ov.Node]) -> ov.InferRequest:
    model = ov.Model([ops.result(ops.convert(each, "f32")) for each in outputs], list(parameters))
    compiled = core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return compiled.create_infer_request()


def _constants(outputs: Sequence[ov.Output]) -> list[Tensor]:
    return list(_compile(outputs, []).infer().values())


def _windows(
    given: Tensor, kernel: Sequence[int], dilations: Sequence[int], random: np.random.Generator
) -> Tensor:
    """Some of what the kernel covers as it slides over `given`, each as a row."""
    if not given.size:
        return np.empty((0, given.shape[1] * math.prod(kernel)))
    spans = [(size - 1) * step + 1 for size, step in zip(kernel, dilations, strict=True)]
    padded = np.pad(given, [(0, 0), (0, 0), *((span // 2, span // 2) for span in spans)])
    windows = sliding_window_view(padded, (given.shape[1], *spans), tuple(range(1, given.ndim)))
    windows = windows[tuple(slice(None, None, step) for step in [1] * (given.ndim + 1) + dilations)]
    count = math.prod(places := windows.shape[: given.ndim])
    chosen = random.choice(count, min(count, _WINDOWS_A_SAMPLE), replace=False)
    return windows[np.unravel_index(chosen, places)].reshape(len(chosen), -1)


def _round(grid: Sequence[Tensor], levels: int, product: Tensor) -> Tensor:
    """Rounds one weight of every output channel at a time, and lets the weights that remain make
    up for its error. `grid` is the weights with their quantizer's two ends. `product` sums the
    outer products of the layer's input windows."""
    weights, low, high = grid
    low, step = low.ravel(), np.maximum((high - low).ravel() / (levels - 1), 1e-30)
    energy = product.diagonal()
    order = np.argsort(-energy, kind="stable")  # The last errors stay, so the least inputs go last.
    damped = product + np.diag(_DAMPING * (energy + _DAMPING * energy.mean()))
    spread = np.linalg.cholesky(np.linalg.inv(damped[np.ix_(order, order)]))
    spread /= spread.diagonal()

    rows = weights.reshape(len(weights), -1).T[order].astype(np.float64)
    errors = np.zeros_like(rows)
    for number, row in enumerate(rows):
        wanted = row - spread[number, :number] @ errors[:number]
        row[:] = low + step * np.clip(np.round((wanted - low) / step), 0, levels - 1)
        errors[number] = wanted - row
    return rows[np.argsort(order)].T.reshape(weights.shape).astype(np.float32)
