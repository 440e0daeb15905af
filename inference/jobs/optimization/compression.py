"""Variants of a GenAI folder with 4-bit and 8-bit weights. They need no calibration."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from inference.engine.graph.reading import read_graph
from inference.engine.runtime import ov
from inference.engine.side_files import sibling_graphs
from inference.jobs.optimization.nncf_calls import (
    nncf,
    translating_errors,
    weight_bits,
    with_float_weights,
)
from inference.jobs.optimization.variants import Variant
from registry.contract.specs import Spec
from registry.importers.formats import may_be_model


def compressed_variants(spec: Spec) -> Iterator[Variant]:
    paths = [Path(spec.source.path)]
    # A chat of text alone would not show what rounding had done to a vision encoder.
    if not spec.info.generation:
        paths = list(filter(may_be_model, sibling_graphs(spec.source).values()))
    now = weight_bits(read_graph(spec.source))
    for bits in (each for each in (4, 8) if each < now):
        with translating_errors():
            graphs = {
                path: _compress(read_graph(replace(spec.source, path=str(path))), bits)
                for path in paths
            }
        yield Variant(f"{bits}-bit weights", graphs)


def _compress(model: ov.Model, bits: int) -> ov.Model:
    model, modes = with_float_weights(model), nncf.CompressWeightsMode
    if bits == 8:
        return nncf.compress_weights(model, mode=modes.INT8_ASYM)
    # A small model's width may be no multiple of the usual group.
    options = nncf.AdvancedCompressionParameters(
        group_size_fallback_mode=nncf.GroupSizeFallbackMode.ADJUST
    )
    return nncf.compress_weights(model, mode=modes.INT4_ASYM, advanced_parameters=options)
