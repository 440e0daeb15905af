"""The state of a text request. For a stream, it outlives the function that handles the route."""

from collections.abc import Callable
from contextlib import ExitStack

from inference.dataplane.records import RequestRecord


class RequestContext(ExitStack):
    """A stack of clean-ups. Whoever writes the response closes it, with the error if any."""

    def __init__(self) -> None:
        super().__init__()
        self.unknown_fields: list[str] = []  # The request's unknown fields.
        # `DataPlane.borrow` sets these three.
        self.record: RequestRecord | None = None
        self.count_tokens: Callable[[int, int], None] = lambda prompt, generated: None
        self.count_events: Callable[[int], None] = lambda count: None

    def fail(self, error: BaseException) -> None:
        """Closes the stack with an error, for a caller that cannot use `with`."""
        self.__exit__(type(error), error, None)
