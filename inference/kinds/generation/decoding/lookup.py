"""Prompt lookup: each step also checks a guess at the next tokens, copied from the text so far."""

from typing import Any

from inference.engine.errors import BadRequest
from inference.engine.text.types import Sampling
from registry.contract.serving import Settings


def slots(settings: Settings) -> int:
    """Every answer's guess must fit the step whole. A split one gives wrong tokens, or throws."""
    if not settings.prompt_lookup:
        return settings.max_num_seqs
    fitting = settings.max_num_batched_tokens // (settings.num_assistant_tokens + 1)
    return min(settings.max_num_seqs, fitting)


def check_sampling(sampling: Sampling) -> None:
    if sampling.best_of > 1:
        raise BadRequest("This model has prompt_lookup on, which rules out beam search.", "best_of")
    if sampling.min_tokens:  # The pipeline would go on past an end that is allowed.
        raise BadRequest(
            "This model has prompt_lookup on, which rules out min_tokens.", "min_tokens"
        )


def ask_for(config: Any, settings: Settings) -> None:
    """The pipeline takes no request without these."""
    config.num_assistant_tokens = settings.num_assistant_tokens
    config.max_ngram_size = settings.max_ngram_size
