"""How long to wait before starting a model's process again."""

from collections.abc import Hashable

FIRST_SECONDS = 0.5
LONGEST_SECONDS = 30.0
STEADY_SECONDS = 60.0


class Backoff:
    """The wait doubles each time that a process dies within `STEADY_SECONDS` of its start."""

    def __init__(self) -> None:
        self._started: dict[Hashable, float] = {}
        self._waited: dict[Hashable, float] = {}

    def started(self, key: Hashable, now: float) -> None:
        self._started[key] = now

    def died(self, key: Hashable, now: float) -> float | None:
        """Returns the seconds to wait, or None if this death has been reported already."""
        if (started := self._started.pop(key, None)) is None:
            return None
        doubled = 2 * self._waited.get(key, 0) if now - started < STEADY_SECONDS else 0
        self._waited[key] = min(max(doubled, FIRST_SECONDS), LONGEST_SECONDS)
        return self._waited[key]
