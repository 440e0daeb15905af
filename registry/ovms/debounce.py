"""Tells the folders that are being copied from those that are whole."""

import math
import time

from registry.ovms.scan import Survey

REST_SECONDS = 1.0


class Resting:
    """What the first survey finds is taken to be whole."""

    def __init__(self, first: Survey) -> None:
        self._since = dict.fromkeys(_stamps(first), -math.inf)
        self.changing: frozenset[str] = frozenset()  # Folders that have not rested long enough.

    def see(self, survey: Survey) -> None:
        now = time.monotonic()
        self._since = {each: self._since.get(each, now) for each in _stamps(survey)}
        fresh = (place for (place, _), since in self._since.items() if now - since < REST_SECONDS)
        self.changing = frozenset(fresh)

    def wait(self, poll_seconds: float) -> float:
        """Until the next look. `poll_seconds` is 0 for never."""
        return min(poll_seconds or math.inf, REST_SECONDS if self.changing else math.inf)


def _stamps(survey: Survey) -> set[tuple[str, str]]:
    listings = (each for entry in survey.entries.values() for each in entry.versions.values())
    return {(each.place, each.stamp) for each in listings}
