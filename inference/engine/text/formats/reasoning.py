"""The ways in which models set their reasoning apart. The names are OVMS's."""

from typing import NamedTuple

# Some models write a reply as several messages. Each has a header, which ends with this token.
MESSAGE = "<|message|>"
NEXT_MESSAGE = "<|start|>assistant"


class ReasoningFormat(NamedTuple):
    open: str
    close: str
    # The next two are set if a reply is made of messages.
    header: str = ""  # A message holds reasoning if its header has this text.
    answer: str = ""  # The header of the answer.
    stops: tuple[str, ...] = ()  # Tokens that end a reply, which a model's files may not name.

    @property
    def after(self) -> str:
        """All that stands between the reasoning and the answer's header."""
        return self.close + NEXT_MESSAGE * bool(self.header)

    @property
    def markup(self) -> str:
        return self.open + self.after + self.answer


_THINK = ReasoningFormat("<think>", "</think>")
REASONING_FORMATS = {
    "qwen3": _THINK,
    "lfm2": _THINK,
    "minicpm5": _THINK,
    "gemma4": ReasoningFormat("<|channel>thought", "<channel|>", stops=("<turn|>",)),
    "gptoss": ReasoningFormat(
        f"<|channel|>analysis{MESSAGE}",
        "<|end|>",
        header="<|channel|>analysis",
        answer=f"<|channel|>final{MESSAGE}",
        stops=("<|return|>", "<|call|>"),
    ),
    "onyx": ReasoningFormat(
        f" to=self{MESSAGE}",
        "<|eom|>",
        header="to=self",
        answer=f" to=user{MESSAGE}",
        stops=("<|eot|>",),
    ),
}
