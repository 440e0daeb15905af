"""A check's check of an embedding or rerank model, once it has passed as a tensor model."""

import asyncio

import numpy as np
from msgspec.structs import replace

from inference.engine import memory
from inference.engine.errors import LoadError, ServingError
from inference.kinds.encoder.encoder import Encoder
from inference.kinds.encoder.metadata import read_metadata
from registry.contract.serving import RERANK
from registry.contract.specs import ModelInfo, Source, Spec


def check_encoder(kind: str, source: Source, info: ModelInfo) -> ModelInfo:
    """Runs a text of the greatest length, so that a wrong limit shows now."""
    try:
        metadata, warning = read_metadata(kind, info.signature, source)
        info = replace(info, kind=kind, encoder=metadata)
        patient = replace(source.settings, batch_wait_ms=0, timeout_seconds=3600)
        source = replace(source, settings=patient)
        before = memory.resident()
        encoder = Encoder(Spec(name=kind, version=1, source=source, info=info, job=0))
        text = "a " * min(metadata.context_length, 1024)
        if kind == RERANK:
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
