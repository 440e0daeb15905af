"""The settings form's sections. A model shows only those that bear on its kind."""

from typing import Any

from registry.contract.serving import EMBEDDING, GENERATION, KINDS, PIPELINE, RERANK, TENSOR
from registry.models import Model
from registry.models.model import FOR_PIPELINES, LOADING, RELEASING, SEQUENCES

_GRAPHS = (TENSOR, EMBEDDING, RERANK)
_TEXT_CLASSIFIER = "text classifier"  # Its kind is tensor.
_ENCODERS = (EMBEDDING, RERANK, _TEXT_CLASSIFIER)
_SECTIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "Settings": dict.fromkeys(("enabled", "description", "kind"), KINDS),
    "Releasing": dict.fromkeys(RELEASING, KINDS),
    "Text": {
        "context_length": (GENERATION, *_ENCODERS),
        "truncate": _ENCODERS,
        **dict.fromkeys(("pooling", "normalize_embeddings"), (EMBEDDING,)),
        **dict.fromkeys(("chat_template", "tool_parser", "reasoning_parser"), (GENERATION,)),
        **dict.fromkeys(("max_tokens_limit", "best_of_limit"), (GENERATION,)),
        "max_allowed_chunks": (RERANK,),
    },
    "Prompt lookup": dict.fromkeys(
        ("prompt_lookup", "num_assistant_tokens", "max_ngram_size"), (GENERATION,)
    ),
    "Device": {
        "target_device": KINDS,
        **dict.fromkeys(("shape", "batch_size", "layout", "nireq"), _GRAPHS),
        "max_prompt_len": (GENERATION,),
        "plugin_config": KINDS,
        "allow_cache": KINDS,
    },
    "Preprocessing": dict.fromkeys(("precision", "color_format", "mean", "scale"), (TENSOR,)),
    "Sequences": dict.fromkeys(SEQUENCES, (TENSOR,)),
    "Memory": dict.fromkeys(LOADING, KINDS),
    "Batching and queue": {
        **dict.fromkeys(("dynamic_batching", "max_batch_size", "batch_wait_ms"), _GRAPHS),
        **dict.fromkeys(("max_num_seqs", "max_num_batched_tokens"), (GENERATION,)),
        **dict.fromkeys(("cache_size", "enable_prefix_caching"), (GENERATION,)),
        **dict.fromkeys(("max_queue_size", "timeout_seconds"), KINDS),
    },
}


def kinds_of(model: Model) -> list[str]:
    """Every kind while the newest upload has not passed, since any setting may be what it lacks."""
    if model.is_pipeline:
        return [PIPELINE]
    newest = next(iter(model.versions.all()), None)
    info = newest.info if newest else None
    if info and info.classifier and info.classifier.takes == "texts":
        return [model.kind or TENSOR, _TEXT_CLASSIFIER]
    if model.kind:
        return [model.kind]
    return [info.kind] if info else list(KINDS)


def names(kinds: list[str]) -> list[str]:
    """The settings that the form shows, in its order."""
    return [name for _, section in fieldsets(kinds) for name in section["fields"]]


def fieldsets(kinds: list[str]) -> list[tuple[str, dict[str, Any]]]:
    def bears(name: str, its_kinds: tuple[str, ...]) -> bool:
        return name in FOR_PIPELINES if PIPELINE in kinds else not set(kinds).isdisjoint(its_kinds)

    sections = {
        title: [name for name, its_kinds in fields.items() if bears(name, its_kinds)]
        for title, fields in _SECTIONS.items()
    }
    return [(title, {"fields": fields}) for title, fields in sections.items() if fields]
