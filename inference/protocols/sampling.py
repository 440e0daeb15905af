"""The parameters that all the generating routes share."""

from typing import Annotated, Any, ClassVar

import msgspec
from msgspec import Meta

from inference.engine.errors import BadRequest
from inference.kinds.generation.generator import Generator
from inference.kinds.generation.messages import Sampling
from inference.protocols.bodies import Body, Unsupported
from registry.contract.serving import Settings

MAX_CHOICES = 128
MAX_BEAMS = 20  # For a model that sets no best_of_limit.
_NOT_IN_BEAM_SEARCH = {
    **{"temperature": (0, 1), "top_p": (1,), "top_k": (0, -1), "min_p": (0,)},
    **{"repetition_penalty": (1,), "frequency_penalty": (0,), "presence_penalty": (0,)},
}
_CONSTRAINTS = (
    *("grammar", "json_schema", "structured_outputs"),
    *("guided_choice", "guided_grammar", "guided_json", "guided_regex"),
)
_USE_A_SCHEMA = "Use response_format, on /v1/chat/completions."

Count = Annotated[int, Meta(ge=0, le=2**31)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Penalty = Annotated[float, Meta(ge=-2, le=2)]
Stop = Annotated[str, Meta(max_length=1000)]


class SamplingBody(Body, kw_only=True):
    HARMLESS = Body.HARMLESS | {
        # Speculative decoding changes only how fast the same answer comes.
        *("num_assistant_tokens", "assistant_confidence_threshold", "max_ngram_size")
    }
    # Other servers' limits on an answer are here too, since a caller would rely on them.
    UNSUPPORTED: ClassVar[Unsupported] = {
        "logit_bias": (({},), ""),
        "allowed_token_ids": ((), ""),
        "bad_words": (([],), ""),
        "stop_token_ids": (([],), "Use stop."),
        "tools": (([],), "Use /v1/chat/completions."),
        "truncate_prompt_tokens": ((), "Shorten the prompt."),
        "use_beam_search": ((False,), "Use best_of."),
        "max_new_tokens": ((), "Use max_tokens."),
        "response_format": (({"type": "text"},), _USE_A_SCHEMA),
        **dict.fromkeys(_CONSTRAINTS, (("", {}, []), _USE_A_SCHEMA)),
    }

    max_tokens: Count | None = None
    max_completion_tokens: Count | None = None
    min_tokens: Count | None = None
    n: Annotated[int, Meta(ge=1, le=MAX_CHOICES)] | None = None
    best_of: Annotated[int, Meta(ge=1, le=2**31)] | None = None
    length_penalty: Annotated[float, Meta(ge=-10, le=10)] | None = None
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    top_p: Fraction | None = None
    top_k: Annotated[int, Meta(ge=-1, le=2**31)] | None = None
    min_p: Fraction | None = None
    repetition_penalty: Annotated[float, Meta(ge=0.01, le=100)] | None = None
    frequency_penalty: Penalty | None = None
    presence_penalty: Penalty | None = None
    seed: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | None = None
    stop: Stop | Annotated[list[Stop], Meta(max_length=32)] | None = None
    ignore_eos: bool | None = None
    include_stop_str_in_output: bool | None = None
    skip_special_tokens: bool | None = None

    def sampling(self, model: Generator, *, logprobs: bool = False, echo: bool = False) -> Sampling:
        """What the request leaves open comes from the model's own generation config."""
        given: dict[str, Any] = {
            name: value
            for name in SamplingBody.__struct_fields__
            if (value := getattr(self, name)) is not None
        }
        limit = "max_completion_tokens" if "max_completion_tokens" in given else "max_tokens"
        if limit in given:
            given["max_tokens"] = given.pop(limit)
            if 0 < (most := model.spec.source.settings.max_tokens_limit) < given["max_tokens"]:
                message = f"'{limit}' may be at most {most}, the model's max_tokens_limit."
                raise BadRequest(message, limit)
        stops = [self.stop] if isinstance(self.stop, str) else self.stop or ()
        given |= {"stop": [stop for stop in stops if stop], "logprobs": logprobs, "echo": echo}
        sampling = msgspec.convert(model.metadata.defaults | given, Sampling, strict=False)

        if sampling.max_tokens == 0 and not (echo and logprobs):
            raise BadRequest(f"'{limit}' must be at least 1.", limit)
        if sampling.best_of > 1:
            self._check_beam_search(sampling, model.spec.source.settings)
        elif sampling.length_penalty != 1:
            raise BadRequest(
                "'length_penalty' applies only to beam search; set best_of.", "length_penalty"
            )
        return sampling

    def _check_beam_search(self, sampling: Sampling, settings: Settings) -> None:
        if sampling.best_of > (beams := settings.best_of_limit or MAX_BEAMS):
            message = f"'best_of' may be at most {beams}. Lower it, or raise best_of_limit."
            raise BadRequest(message, "best_of")
        if sampling.best_of > (tokens_in_a_step := settings.max_num_batched_tokens):
            message = f"'best_of' may be {tokens_in_a_step}, the model's max_num_batched_tokens."
            raise BadRequest(message, "best_of")
        if sampling.n > sampling.best_of:
            raise BadRequest("'best_of' must be at least n.", "best_of")
        for name, neutral in _NOT_IN_BEAM_SEARCH.items():
            if getattr(self, name) not in (None, *neutral):
                raise BadRequest(f"'best_of' asks for beam search, which cannot use {name}.", name)
        if sampling.echo and sampling.logprobs:
            raise BadRequest("'best_of' asks for beam search, which cannot score a prompt.", "echo")
