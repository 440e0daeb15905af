"""Finds the version folders that are still being written to."""

import math
import time

from registry.ovms.scan import Scan

DEBOUNCE_SECONDS = 1.0


class Debouncer:
    """The folders in the first scan are assumed to be complete."""

    def __init__(self, first: Scan) -> None:
        self._since = dict.fromkeys(_stamps(first), -math.inf)
        self.changing: frozenset[str] = frozenset()  # Folders that changed too recently.

    def see(self, scan: Scan) -> None:
        now = time.monotonic()
        self._since = {each: self._since.get(each, now) for each in _stamps(scan)}
        fresh = (
            place for (place, _), since in self._since.items() if now - since < DEBOUNCE_SECONDS
        )
        self.changing = frozenset(fresh)

    def wait(self, poll_seconds: float) -> float:
        """The seconds until the next scan. A `poll_seconds` of 0 turns polling off."""
        return min(poll_seconds or math.inf, DEBOUNCE_SECONDS if self.changing else math.inf)


def _stamps(scan: Scan) -> set[tuple[str, str]]:
    listings = (each for entry in scan.entries.values() for each in entry.versions.values())
    return {(each.place, each.stamp) for each in listings}
