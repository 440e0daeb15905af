"""What every side generates."""

from typing import NamedTuple

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENS = 128
# For Vinoteca and the bare loop alike. llama-server's KV cache is f16 too.
PLUGIN_CONFIG = {"KV_CACHE_PRECISION": "f16"}
_TOPICS = (
    *("how rainbows form", "why cats purr", "the history of the bicycle", "how to bake bread"),
    *("what a black hole is", "how vaccines work", "a weekend in Lisbon"),
)


class Turn(NamedTuple):
    seconds: float
    tokens: int
    prompt_tokens: int
    first_answer: str
    first_tokens_ms: list[float]
    chunks: int = 0
    probes_ms: list[float] = []


def questions(streams: int, turn: int) -> list[str]:
    """New ones each turn, so that the prefix cache holds only the system message."""
    return [f"Story {turn}.{n}: tell me about a vineyard by the sea." for n in range(streams)]


def open_question(turn: int) -> str:
    """Its answer cannot be copied from it."""
    return f"Question {turn}: tell me all about {_TOPICS[turn % len(_TOPICS)]}."
