"""Completes a request's sampling options from the model's defaults, and checks its limits."""

import msgspec

from inference.dataplane.chat.request import SamplingOptions
from inference.engine.errors import BadRequest
from inference.engine.interfaces import Generates
from inference.engine.text.types import Json, Sampling
from registry.contract.serving import Settings

MAX_CHOICES = 128
MAX_BEAMS = 20  # For a model that sets no best_of_limit.
# Options that beam search cannot use, each with the values that have no effect.
_NOT_IN_BEAM_SEARCH = {
    **{"temperature": (0, 1), "top_p": (1,), "top_k": (0, -1), "min_p": (0,)},
    **{"repetition_penalty": (1,), "frequency_penalty": (0,), "presence_penalty": (0,)},
}


def resolve(options: SamplingOptions, model: Generates) -> Sampling:
    given, limit = options.given, options.max_tokens_name
    if "max_tokens" in given:
        most = model.spec.source.settings.max_tokens_limit
        if 0 < most < given["max_tokens"]:
            message = f"'{limit}' may be at most {most}, the model's max_tokens_limit."
            raise BadRequest(message, limit)
    sampling = msgspec.convert(model.metadata.defaults | given, Sampling, strict=False)

    if sampling.max_tokens == 0 and not (sampling.echo and sampling.logprobs):
        raise BadRequest(f"'{limit}' must be at least 1.", limit)
    if sampling.best_of > 1:
        _check_beam_search(given, sampling, model.spec.source.settings)
    elif sampling.length_penalty != 1:
        raise BadRequest(
            "'length_penalty' applies only to beam search; set best_of.", "length_penalty"
        )
    return sampling


def _check_beam_search(given: Json, sampling: Sampling, settings: Settings) -> None:
    if sampling.best_of > (beams := settings.best_of_limit or MAX_BEAMS):
        message = f"'best_of' may be at most {beams}. Lower it, or raise best_of_limit."
        raise BadRequest(message, "best_of")
    if sampling.best_of > (tokens_in_a_step := settings.max_num_batched_tokens):
        message = f"'best_of' may be at most {tokens_in_a_step}, the max_num_batched_tokens."
        raise BadRequest(message, "best_of")
    if sampling.n > sampling.best_of:
        raise BadRequest("'best_of' must be at least n.", "best_of")
    for name, neutral in _NOT_IN_BEAM_SEARCH.items():
        if name in given and given[name] not in neutral:
            raise BadRequest(f"'best_of' asks for beam search, which cannot use {name}.", name)
    if sampling.echo and sampling.logprobs:
        raise BadRequest("'best_of' asks for beam search, which cannot score a prompt.", "echo")
