"""Refusals that a person can act on. Admin, API and command line show the text as it is."""

from typing import NamedTuple


class Rejected(Exception):
    """The registry will not do this, and nothing was changed."""


class Unreachable(Rejected):
    """A server did not answer. A retry may succeed."""


class StorageFailed(Rejected):
    def __init__(self, message: str, *, transient: bool) -> None:
        super().__init__(message)
        self.transient = transient  # True for a temporary outage, not a missing file or permission.


class Breakage(NamedTuple):
    """One thing that a change would break."""

    model: str
    choice: str  # The alias, or the version's number, that its clients name.
    text: str
    stops: bool = False  # Its clients would get no answer at all.


class WouldBreak(Rejected):
    def __init__(self, breaks: list[Breakage]) -> None:
        super().__init__(" ".join(each.text for each in breaks))
        self.breaks = breaks


class BadSetting(Rejected):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field
