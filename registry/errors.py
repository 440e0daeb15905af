"""Refusals that a person can act on. Admin, API and command line show the text as it is."""


class Rejected(Exception):
    """The registry will not do this, and nothing was changed."""


class Unreachable(Rejected):
    """A server did not answer, and may yet."""


class StorageFailed(Rejected):
    def __init__(self, message: str, *, passing: bool) -> None:
        super().__init__(message)
        self.passing = passing  # An outage, as against a missing file or permission.


class BadSetting(Rejected):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field
