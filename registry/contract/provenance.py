"""What people say about a version: its notes, licence, tags and metrics."""

import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from registry.errors import BadSetting

MAX_NOTES, MAX_LICENSE, MAX_KEY, MAX_VALUE = 10_000, 200, 250, 1000  # Characters.
MAX_ENTRIES = 200  # Of tags, and again of metrics.

# Terminals act on control characters, and databases cannot store NUL or a lone surrogate.
NOT_IN_TEXT = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
NOT_IN_LINE = re.compile(rf"{NOT_IN_TEXT.pattern}|[\n\u2028\u2029]")


@dataclass
class Provenance:
    """A change to a version. None leaves a text as it is, and removes a tag or a metric."""

    notes: str | None = None
    tags: Mapping[str, str | None] = field(default_factory=dict)
    metrics: Mapping[str, float | None] = field(default_factory=dict)
    license: str | None = None

    def __post_init__(self) -> None:
        if self.notes is not None:
            notes = re.sub(r"\r\n?", "\n", self.notes)
            self.notes = _text("notes", "The text", notes, MAX_NOTES, NOT_IN_TEXT)
        if self.license is not None:
            self.license = _text("license", "The licence", self.license, MAX_LICENSE)
        self.tags = {key: _tag(key, value) for key, value in _entries("tags", self.tags)}
        self.metrics = {
            key: _metric(key, value) for key, value in _entries("metrics", self.metrics)
        }


def merged(name: str, stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in {**stored, **given}.items() if value is not None}
    if len(kept) > MAX_ENTRIES:
        raise _too_many(name)
    return dict(sorted(kept.items()))


def parse_tags(lines: Iterable[str]) -> dict[str, str]:
    return _pairs("tags", lines, "git_sha=4f2a9c1")


def parse_metrics(lines: Iterable[str]) -> dict[str, float]:
    metrics = {}
    for key, text in _pairs("metrics", lines, "accuracy=0.93").items():
        try:
            metrics[key] = float(text)
        except ValueError:
            raise _not_a_number(key) from None
    return metrics


def _pairs(name: str, lines: Iterable[str], example: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for line in filter(str.strip, lines):
        key, equals, value = map(str.strip, line.partition("="))
        if not (key and equals):
            raise BadSetting(name, f"{line[:60]!r} is not KEY=VALUE, as in {example}.")
        if pairs.setdefault(key, value) != value:
            raise BadSetting(name, f"{key[:60]!r} is given twice, with different values.")
    return pairs


def _entries(name: str, given: object) -> list[tuple[str, object]]:
    if not isinstance(given, Mapping):
        raise BadSetting(name, f"Give the {name} as an object of keys and values.")
    added = sum(value is not None for value in given.values())
    if max(added, len(given) - added) > MAX_ENTRIES:
        raise _too_many(name)
    entries = [(_text(name, "A key", key, MAX_KEY), value) for key, value in given.items()]
    for key, _ in entries:
        if not key or "=" in key:
            raise BadSetting(name, f"A key cannot be empty or hold '=', as {key[:60]!r} does.")
    return entries


def _text(
    name: str, subject: str, text: object, most: int, refused: re.Pattern[str] = NOT_IN_LINE
) -> str:
    if not isinstance(text, str):
        raise BadSetting(name, f"{subject} is not text. Put it in quotes.")
    if len(text := text.strip()) > most:
        raise BadSetting(name, f"{subject} has {len(text):,} characters. The limit is {most:,}.")
    if found := refused.search(text):
        raise BadSetting(name, f"{subject} cannot hold the character {found[0]!a}.")
    return text


def _tag(key: str, value: object) -> str | None:
    return None if value is None else _text("tags", f"The tag {key[:60]!r}", value, MAX_VALUE)


def _metric(key: str, value: object) -> float | None:
    if value is None:
        return None
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not (is_number and abs(value) <= sys.float_info.max):  # type: ignore[arg-type]
        raise _not_a_number(key)
    return float(value)  # type: ignore[arg-type]


def _not_a_number(key: str) -> BadSetting:
    return BadSetting("metrics", f"The metric {key[:60]!r} must be a finite number, such as 0.93.")


def _too_many(name: str) -> BadSetting:
    return BadSetting(name, f"A version has at most {MAX_ENTRIES} {name}.")
