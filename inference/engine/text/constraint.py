"""The schemas that a reply must follow, for structured output and tool calls."""

import msgspec

from inference.engine.text.types import Json


class Constraint(msgspec.Struct, frozen=True, kw_only=True):
    reply: Json | None = None  # The schema of a reply that is not a call.
    reply_header: str = ""  # What the model writes before such a reply.
    calls: dict[str, Json] = {}  # Each function that may be called, and its arguments' schema.
    tool_format: str = ""
    free_text: bool = False  # Any text will do, but a call that is begun must be a valid one.
    several: bool = False  # Whether one reply may hold several calls.
