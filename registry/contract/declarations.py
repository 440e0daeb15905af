"""The form of a setting's declaration. `serving.Settings` holds the declarations themselves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

PER_CHANNEL = str | float | list[float]  # One number, or a number for each channel of an image.


class Section(Enum):
    """The sections of the admin's settings form, in its order."""

    GENERAL = "Settings"
    RELEASING = "Releasing"
    TEXT = "Text"
    MEDIA = "Speech and images"
    SPECULATION = "Draft model and prompt lookup"
    DEVICE = "Device"
    PREPROCESSING = "Preprocessing"
    SEQUENCES = "Sequences"
    MEMORY = "Memory"
    BATCHING = "Batching and queue"


@dataclass(frozen=True)
class Setting:
    section: Section
    help: str = ""
    label: str | None = None  # By default, the setting's name with spaces.
    kinds: tuple[str, ...] = ()  # The kinds of model that use it. Empty means all but pipelines.
    for_pipelines: bool = False
    file_type: Any = None  # Its type in an OVMS config.json, if that file has a key for it.

    bounds: tuple[float, float] | None = None  # The lowest and the highest number allowed.
    max_length: int = 0  # Every text setting needs this, since PostgreSQL enforces column sizes.
    multiline: bool = False
    choices: Callable[[], Sequence[str]] | None = None
    empty_label: str = ""  # If set, an empty text is a choice too, and means this.
    rule: Callable[[Any], object] | None = None  # Raises `ValueError` for a wrong value.

    # Set this on every new setting, so that the previous release can still insert rows during a
    # rolling upgrade.
    db_default: bool = False

    def applies_to(self, kinds: Sequence[str]) -> bool:
        return not self.kinds or not set(kinds).isdisjoint(self.kinds)

    def check(self, value: Any) -> None:
        """Raises `ValueError` with a message that says what to give instead."""
        if self.max_length and len(value) > self.max_length:
            raise ValueError(f"Give at most {self.max_length:,} characters.")
        if self.bounds and not self.bounds[0] <= value <= self.bounds[1]:
            raise ValueError(f"Give a number from {self.bounds[0]} to {self.bounds[1]}.")
        if self.choices and (value or not self.empty_label) and value not in self.choices():
            empty = ", or leave it empty" if self.empty_label else ""
            raise ValueError(f"Give one of {', '.join(self.choices())}{empty}.")
        if self.rule:
            self.rule(value)
