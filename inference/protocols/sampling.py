"""The parameters that all the generating routes share."""

from typing import Annotated, Any, ClassVar

from msgspec import Meta

from inference.dataplane.chat.request import SamplingOptions
from inference.dataplane.chat.sampling import MAX_CHOICES
from inference.protocols.bodies import Body, Unsupported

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
    SILENTLY_IGNORED = Body.SILENTLY_IGNORED | {
        # Speculative decoding changes only how fast the same answer comes.
        *("num_assistant_tokens", "assistant_confidence_threshold", "max_ngram_size")
    }
    # Other servers' ways to constrain an answer are refused, since a caller would rely on them.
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

    def options(self, *, logprobs: bool = False, echo: bool = False) -> SamplingOptions:
        given: dict[str, Any] = {
            name: value
            for name in SamplingBody.__struct_fields__
            if (value := getattr(self, name)) is not None
        }
        limit = "max_completion_tokens" if "max_completion_tokens" in given else "max_tokens"
        if limit in given:
            given["max_tokens"] = given.pop(limit)
        stops = [self.stop] if isinstance(self.stop, str) else self.stop or ()
        given |= {"stop": [stop for stop in stops if stop], "logprobs": logprobs, "echo": echo}
        return SamplingOptions(given, limit)
