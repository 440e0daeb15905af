"""The check of an embedding or rerank model."""

import asyncio

import numpy as np
from msgspec.structs import replace

from inference.engine import memory
from inference.engine.check import Candidate
from inference.engine.errors import LoadError, ServingError
from inference.engine.graph_check import check_graph
from inference.kinds.encoder.encoder import Reranker, load_encoder
from inference.kinds.encoder.metadata import detect_kind, read_metadata
from registry.contract.specs import ModelInfo


def check_encoder(candidate: Candidate) -> ModelInfo:
    """Runs a text of the greatest length, so that a wrong limit shows now."""
    source = candidate.source
    kind = candidate.chosen_kind or detect_kind(candidate.signature, source)
    info = check_graph(candidate)
    candidate.report("Running on a text")
    try:
        metadata, warning = read_metadata(kind, info.signature, source)
        info = replace(info, kind=kind, encoder=metadata)
        before = memory.resident()
        encoder = load_encoder(candidate.spec(info))
        text = "a " * min(metadata.context_length, 1024)
        if isinstance(encoder, Reranker):
            values = asyncio.run(encoder.rerank("a", [text], truncate=True)).values
        else:
            values = asyncio.run(encoder.embed([text], truncate=True)).values
            metadata = replace(metadata, dimensions=values.shape[1])
        if not np.isfinite(values).all():
            raise ValueError("its output is not a number")
    except (ServingError, ValueError, TypeError, LookupError, AttributeError) as error:
        cause = error if isinstance(error, LoadError) else f"It did not run on a text: {error}."
        raise LoadError(
            f"{cause} To serve it without its tokenizer, set the model's kind to tensor."
        ) from None
    size = memory.taken_since(before, source, encoder.device)
    warning = f"{info.warning} {warning}".strip()
    return replace(info, encoder=metadata, warning=warning, memory=size)
