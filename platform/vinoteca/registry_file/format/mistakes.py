"""Mistakes in a registry file. Each has a line, and all that are found are reported together."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from registry.errors import Rejected

Place = tuple[str | int, ...]  # The keys that lead to a value, such as ("models", "resnet").
_MOST_SHOWN = 20


class BadFile(Rejected):
    def __init__(self, path: Path, found: list[tuple[int, str]]) -> None:
        self.found = sorted(set(found))
        lines = [f"{path}:{line}: {text}" for line, text in self.found[:_MOST_SHOWN]]
        if len(self.found) > _MOST_SHOWN:
            lines.append(f"There are {len(self.found) - _MOST_SHOWN:,} more mistakes.")
        super().__init__("\n".join(["Nothing was applied.", *lines]))


class Mistakes:
    """Collects mistakes by their place in the file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: dict[Place, int] = {(): 1}
        self.found: list[tuple[int, str]] = []

    def line(self, place: Place) -> int:
        """A key that was left out has the line of whatever should hold it."""
        while place not in self.lines:
            place = place[:-1]
        return self.lines[place]

    def add(self, place: Place, text: str) -> None:
        self.found.append((self.line(place), text))

    @contextmanager
    def at(self, *place: str | int) -> Iterator[None]:
        """Records what the block raises."""
        try:
            yield
        except (Rejected, ValueError, OSError) as error:
            self.add(place, str(error))

    def raise_any(self) -> None:
        if self.found:
            raise BadFile(self.path, self.found)


def quoted(text: object) -> str:
    """A piece of the file, short enough for a message."""
    return repr(str(text)[:100])
