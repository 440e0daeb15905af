"""What the inspecting process tells its worker, one JSON object a line."""

import msgspec

from registry.specs import Findings


class Message(msgspec.Struct):
    step: str = ""
    error: str = ""
    findings: Findings | None = None
