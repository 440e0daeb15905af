"""Tells the folders that are being copied from those that are whole."""

import math
import time

from registry.ovms.scan import Scan

DEBOUNCE_SECONDS = 1.0


class Debouncer:
    """What the first scan finds is taken to be whole."""

    def __init__(self, first: Scan) -> None:
        self._since = dict.fromkeys(_stamps(first), -math.inf)
        self.changing: frozenset[str] = frozenset()  # Folders that have not rested long enough.

    def see(self, scan: Scan) -> None:
        now = time.monotonic()
        self._since = {each: self._since.get(each, now) for each in _stamps(scan)}
        fresh = (
            place for (place, _), since in self._since.items() if now - since < DEBOUNCE_SECONDS
        )
        self.changing = frozenset(fresh)

    def wait(self, poll_seconds: float) -> float:
        """Until the next look. `poll_seconds` is 0 for never."""
        return min(poll_seconds or math.inf, DEBOUNCE_SECONDS if self.changing else math.inf)


def _stamps(scan: Scan) -> set[tuple[str, str]]:
    listings = (each for entry in scan.entries.values() for each in entry.versions.values())
    return {(each.place, each.stamp) for each in listings}
