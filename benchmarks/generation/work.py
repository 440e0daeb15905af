"""What both sides generate."""

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
STREAMS = (1, 16)
TOKENS = 128


def questions(streams: int, turn: int) -> list[str]:
    """New ones each turn, so that the prefix cache holds only the system message."""
    return [f"Story {turn}.{n}: tell me about a vineyard by the sea." for n in range(streams)]
