from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from inference.kinds.generation.generation import Generation


class Reply(ExitStack):
    """A text request's reply. What is put on it closes when it ends, with the error that did so."""

    def __init__(self) -> None:
        super().__init__()
        self.ignored: list[str] = []  # The request's unknown fields.
        self.count_tokens: Callable[[int, int], None] = lambda read, generated: None
        self.count_events: Callable[[int], None] = lambda count: None

    def follow(self, generation: Generation) -> None:
        """Counts its tokens as they come, and ends it with the reply."""
        self.callback(generation.close)
        self.count_tokens(generation.prompt_tokens, generation.completion_tokens)
        generation.on_tokens = partial(self.count_tokens, 0)
