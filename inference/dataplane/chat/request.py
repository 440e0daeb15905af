"""What a protocol asks of a language model."""

from typing import Literal, Self

import msgspec

from inference.engine.text.types import Json


class SamplingOptions(msgspec.Struct, frozen=True):
    given: Json = {}  # The fields of `Sampling` that the caller set. The model supplies the rest.
    max_tokens_name: str = "max_tokens"  # What the caller called that field, for error messages.

    @classmethod
    def of(cls, max_tokens_name: str = "max_tokens", /, **given: object) -> Self:
        """None means that the caller did not set the field."""
        return cls(
            {name: each for name, each in given.items() if each is not None}, max_tokens_name
        )


class ToolChoice(msgspec.Struct, frozen=True):
    mode: Literal["none", "auto", "required"] = "auto"
    names: list[str] | None = None  # The only tools that may be called. None allows all.
    parallel: bool = True


class Conversation(msgspec.Struct, frozen=True, kw_only=True):
    """Messages and tools have the form that Hugging Face's chat templates read."""

    messages: list[Json]
    images: list[str] = []  # URLs, mostly data: URLs. The messages hold an `IMAGE_MARK` for each.
    tools: list[Json] = []
    tool_choice: ToolChoice = ToolChoice()
    schema: Json | None = None  # The JSON schema of an answer that is not a tool call.
    reasoning_effort: str = ""
    thinking: bool | None = None  # Unlike an effort, this is ignored if the template has no switch.
    template_variables: Json = {}
    top_logprobs: int = 0


class ChatRequest(msgspec.Struct, frozen=True):
    # A list holds prompts, as text or tokens, which the model continues with no template.
    input: Conversation | list[str | list[int]]
    sampling: SamplingOptions = SamplingOptions()
