"""Refuses serving settings that are wrong for any model, alone or in combination."""

import math
import re

from registry.contract import shapes
from registry.contract.kinds import TENSOR
from registry.contract.serving import DECLARATIONS, PLUGIN_PROPERTIES, Settings, check_storable
from registry.errors import BadSetting


def check_settings(settings: Settings, *, from_file: bool = False) -> None:
    """Refuses values that are wrong for any model. The check job tries them on the model's files.

    Only the operator's own file may set any plugin property, since some name files or libraries.
    """
    for name, declaration in DECLARATIONS.items():
        try:
            check_storable(value := getattr(settings, name))
            declaration.check(value)
            if name == "plugin_config":
                _check_plugin_config(value, any_name=from_file)
        except ValueError as error:
            raise BadSetting(name, str(error)) from None
    _check_sequences(settings)
    # A graph may name any device, since a draft model that cannot run there is only left out.
    if not from_file and not re.fullmatch(r"|CPU|GPU(\.\d{1,2})?", settings.draft_device):
        raise BadSetting("draft_device", "Give CPU, GPU or GPU.1, or leave it empty.")
    if settings.prompt_lookup:
        _check_lookup(settings)


def _check_lookup(settings: Settings) -> None:
    if settings.cache_size:  # GenAI's pipeline raises once a full cache makes it pause an answer.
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
    no_auto = "A stateful model's state has a shape too, so give sizes in place of auto."
    if None in shapes.per_tensor(settings.shape, shapes.parse_shape).values():
        raise BadSetting("shape", no_auto)
    if settings.batch_size.strip().lower() == "auto":
        raise BadSetting("batch_size", no_auto)


def _check_plugin_config(config: object, *, any_name: bool) -> None:
    if not isinstance(config, dict):
        raise ValueError('Give an object, such as {"PERFORMANCE_HINT": "THROUGHPUT"}.')
    for name, value in config.items():
        if name not in PLUGIN_PROPERTIES and not any_name:
            raise ValueError(f"'{name}' cannot be set here. Use {', '.join(PLUGIN_PROPERTIES)}.")
        if not (math.isfinite(value) if isinstance(value, float) else isinstance(value, str | int)):
            raise ValueError(f"The value of {name} must be a text, a number, true or false.")
