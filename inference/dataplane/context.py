"""The lifetime of a text request, which for a stream outlasts the function that handles it."""

from collections.abc import Callable
from contextlib import ExitStack

from inference.dataplane.records import RequestRecord


class RequestContext(ExitStack):
    """Whoever writes the reply closes this stack at the end, with the error if there was one."""

    def __init__(self) -> None:
        super().__init__()
        self.ignored: list[str] = []  # The request's unknown fields.
        # `DataPlane.borrow` sets these three.
        self.record: RequestRecord | None = None
        self.count_tokens: Callable[[int, int], None] = lambda prompt, generated: None
        self.count_events: Callable[[int], None] = lambda count: None

    def fail(self, error: BaseException) -> None:
        """For a writer that cannot use `with`."""
        self.__exit__(type(error), error, None)
