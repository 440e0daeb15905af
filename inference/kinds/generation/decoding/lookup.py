"""Prompt lookup: each step also checks a guess at the next tokens, copied from the text so far."""

from typing import Any

from inference.engine.errors import BadRequest
from inference.engine.text.types import Sampling
from registry.contract.serving import Settings


def slots(settings: Settings) -> int:
    """How many answers may run at once. All their guesses must fit in one step, because a guess
    that is split over two steps gives wrong tokens or throws."""
    if not settings.prompt_lookup:
        return settings.max_num_seqs
    fitting = settings.max_num_batched_tokens // (settings.num_assistant_tokens + 1)
    return min(settings.max_num_seqs, fitting)


def check_sampling(sampling: Sampling) -> None:
    if sampling.best_of > 1:
        raise BadRequest("This model has prompt_lookup on, which rules out beam search.", "best_of")
    if sampling.min_tokens:  # The pipeline would ignore an end token after the minimum too.
        raise BadRequest(
            "This model has prompt_lookup on, which rules out min_tokens.", "min_tokens"
        )


def configure(config: Any, settings: Settings) -> None:
    """With prompt lookup on, the pipeline refuses a request that lacks these two values."""
    config.num_assistant_tokens = settings.num_assistant_tokens
    config.max_ngram_size = settings.max_ngram_size
