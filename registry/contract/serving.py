"""A model's serving settings: their names, defaults and rules."""

import math
from collections.abc import Callable
from typing import Any

import msgspec

from registry.contract import devices, preprocessing, shapes
from registry.errors import BadSetting

# Properties that tune speed or precision. Those that name files or libraries stay out.
PLUGIN_PROPERTIES = (
    "CPU_DENORMALS_OPTIMIZATION",
    "DYNAMIC_QUANTIZATION_GROUP_SIZE",
    "ENABLE_CPU_PINNING",
    "ENABLE_HYPER_THREADING",
    "EXECUTION_MODE_HINT",
    "GPU_QUEUE_PRIORITY",
    "GPU_QUEUE_THROTTLE",
    "INFERENCE_NUM_THREADS",
    "INFERENCE_PRECISION_HINT",
    "KV_CACHE_PRECISION",
    "MODEL_PRIORITY",
    "NPU_TURBO",
    "NUM_STREAMS",
    "PERFORMANCE_HINT",
    "PERFORMANCE_HINT_NUM_REQUESTS",
    "SCHEDULING_CORE_TYPE",
)
# OpenVINO GenAI's own property. "SDPA" asks for its plain pipeline, in a config file only.
ATTENTION_BACKEND = "ATTENTION_BACKEND"
TENSOR, GENERATION, EMBEDDING, RERANK = KINDS = ("tensor", "generation", "embedding", "rerank")
PIPELINE = "pipeline"  # It has no files, so no other kind can be changed into it.
TOOL_PARSERS = ("hermes3", "llama3")
REASONING_PARSERS = ("qwen3", "none")
POOLINGS = ("CLS", "MEAN", "LAST")
# PostgreSQL refuses a text that is longer than its column.
_MAX_CHARACTERS = {
    "target_device": 100,
    **dict.fromkeys(("batch_size", "color_format", "precision"), 30),
    **dict.fromkeys(("mean", "scale", "chat_template"), 100_000),
}


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """All that decides how one version is loaded and run.

    Versions store this as JSON, so a new field needs a default that keeps the old behaviour.
    """

    target_device: str = "CPU"
    shape: Any = None
    batch_size: str = ""
    layout: Any = None
    nireq: int = 0
    plugin_config: Any = {}
    dynamic_batching: bool = True
    max_batch_size: int = 32
    batch_wait_ms: float = 0.0
    max_queue_size: int = 512
    timeout_seconds: float = 60.0
    allow_cache: bool = True

    mean: str = ""
    scale: str = ""
    color_format: str = ""
    precision: str = ""

    stateful: bool = False
    low_latency_transformation: bool = False
    max_sequence_number: int = 500
    idle_sequence_cleanup: bool = True

    # From here on, an empty text, 0 or None leaves the choice to the model's files.
    kind: str = ""
    context_length: int = 0

    chat_template: str = ""
    tool_parser: str = ""
    reasoning_parser: str = ""
    max_num_seqs: int = 256
    max_num_batched_tokens: int = 256
    cache_size: int = 0
    enable_prefix_caching: bool = True
    max_prompt_len: int = 0
    max_tokens_limit: int = 0
    best_of_limit: int = 0
    prompt_lookup: bool = False
    num_assistant_tokens: int = 5
    max_ngram_size: int = 3

    pooling: str = ""
    normalize_embeddings: bool | None = None
    truncate: bool = False
    max_allowed_chunks: int = 0


DEFAULTS = Settings()
FIELDS = Settings.__struct_fields__


def check_settings(settings: Settings, *, from_file: bool = False) -> None:
    """Refuses what is wrong for any model. Whether it suits this one is for the check.

    Only the operator's own file may set any plugin property, since some name files or libraries.
    """
    rules: dict[str, Callable[[Any], object]] = {
        "target_device": devices.check_target,
        "shape": lambda value: shapes.per_tensor(value, shapes.parse_shape),
        "batch_size": lambda value: value and shapes.parse_dimension(value),
        "layout": lambda value: shapes.per_tensor(value, shapes.parse_layout),
        "nireq": _between(0, 256),
        "plugin_config": lambda config: _check_plugin_config(config, any_name=from_file),
        "max_batch_size": _between(1, 65_536),
        "batch_wait_ms": _between(0, 10_000),
        "max_queue_size": _between(1, 1_000_000),
        "timeout_seconds": _between(0.001, 86_400),
        "mean": preprocessing.parse_mean,
        "scale": preprocessing.parse_scale,
        "color_format": preprocessing.parse_color_format,
        "precision": preprocessing.parse_precision,
        "max_sequence_number": _between(1, 2**31 - 1),
        "kind": _one_of(KINDS),
        "context_length": _between(0, 100_000_000),
        "chat_template": lambda template: None,  # Its syntax is for the check.
        "tool_parser": _one_of(TOOL_PARSERS),
        "reasoning_parser": _one_of(REASONING_PARSERS),
        "max_num_seqs": _between(1, 4096),
        "max_num_batched_tokens": _between(1, 1_000_000),
        "cache_size": _between(0, 4096),
        "max_prompt_len": _between(0, 1_000_000),
        "max_tokens_limit": _between(0, 2**31 - 1),
        "best_of_limit": _between(0, 2**31 - 1),
        "num_assistant_tokens": _between(1, 32),
        "max_ngram_size": _between(1, 32),
        "pooling": _one_of(POOLINGS),
        "max_allowed_chunks": _between(0, 2**31 - 1),
    }
    for field, rule in rules.items():
        try:
            value = getattr(settings, field)
            check_storable(value)
            if (most := _MAX_CHARACTERS.get(field)) and len(value) > most:
                raise ValueError(f"Give at most {most:,} characters.")
            rule(value)
        except ValueError as error:
            raise BadSetting(field, str(error)) from None
    _check_sequences(settings)
    if settings.prompt_lookup:
        _check_lookup(settings)


def _check_lookup(settings: Settings) -> None:
    if settings.cache_size:  # The pipeline throws once it has to pause an answer for room.
        raise BadSetting(
            "prompt_lookup",
            "It needs a KV cache that can grow. Set cache_size to 0, or turn it off.",
        )
    if settings.num_assistant_tokens >= settings.max_num_batched_tokens:
        raise BadSetting(
            "num_assistant_tokens",
            "A guess and the token before it must fit one step. Give fewer than "
            f"max_num_batched_tokens, which is {settings.max_num_batched_tokens}, or raise that.",
        )


def _check_sequences(settings: Settings) -> None:
    if not settings.stateful:
        if settings.low_latency_transformation:
            raise BadSetting(
                "low_latency_transformation",
                "It gives the model a state, which only a stateful model keeps. Set stateful too.",
            )
        return
    if settings.kind not in ("", TENSOR):
        raise BadSetting("stateful", f"A model of kind {settings.kind} cannot be stateful.")
    automatic = {
        "shape": None in shapes.per_tensor(settings.shape, shapes.parse_shape).values(),
        "batch_size": settings.batch_size.strip().lower() == "auto",
    }
    for field in filter(automatic.__getitem__, automatic):
        raise BadSetting(
            field, "A stateful model's state has a shape too, so give sizes in place of auto."
        )


def check_storable(value: object) -> None:
    # Encoding refuses a lone surrogate, which no reply could carry.
    if b"\\u0000" in msgspec.json.encode(value).replace(b"\\\\", b""):
        raise ValueError("It holds a NUL character, which PostgreSQL cannot store.")


def _between(low: float, high: float) -> Callable[[float], None]:
    def check(value: float) -> None:
        if not low <= value <= high:
            raise ValueError(f"Give a number from {low} to {high}.")

    return check


def _one_of(words: tuple[str, ...]) -> Callable[[str], None]:
    def check(value: str) -> None:
        if value and value not in words:
            raise ValueError(f"Give one of {', '.join(words)}, or leave it empty.")

    return check


def _check_plugin_config(config: object, *, any_name: bool) -> None:
    if not isinstance(config, dict):
        raise ValueError('Give an object, such as {"PERFORMANCE_HINT": "THROUGHPUT"}.')
    for name, value in config.items():
        if name not in PLUGIN_PROPERTIES and not any_name:
            raise ValueError(f"'{name}' cannot be set here. Use {', '.join(PLUGIN_PROPERTIES)}.")
        if not (math.isfinite(value) if isinstance(value, float) else isinstance(value, str | int)):
            raise ValueError(f"The value of {name} must be a text, a number, true or false.")
