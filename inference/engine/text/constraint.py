"""What a reply has to look like."""

import msgspec

from inference.engine.text.types import Json

CPU_SECONDS = 3  # For compiling one.


class Constraint(msgspec.Struct, frozen=True, kw_only=True):
    reply: Json | None = None  # The schema of a reply that is not a call.
    calls: dict[str, Json] = {}  # Each function that may be called, and its arguments' schema.
    tool_format: str = ""
    free_text: bool = False  # Any text will do, but a call that is begun must be a valid one.
    several: bool = False


class Compiled(msgspec.Struct, frozen=True):
    grammar: Json = {}
    seconds_per_token: float = 0  # What a model will spend on it, for each token that it knows.
    fault: str = ""
    param: str = ""  # The request's field that holds the faulty schema.
