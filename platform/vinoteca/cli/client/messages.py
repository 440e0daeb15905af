"""The requests and replies that pass between a command and the management API."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

from registry.contract.names import check_name
from registry.errors import Rejected, Unreachable
from registry.importers import Incoming

Json = dict[str, Any]


class Refused(Rejected):
    """The API's own refusal."""

    def __init__(self, status: int, body: Json) -> None:
        super().__init__(body["error"])
        self.status = status
        self.code: str = body.get("code", "")
        self.fields: dict[str, str] = body.get("fields", {})


def model_route(name: str, *parts: object) -> str:
    check_name(name)  # Otherwise `a/versions/1` or `..` would lead to another route.
    return "/".join(["models", quote(name), *(quote(str(part), safe="") for part in parts), ""])


@dataclass(frozen=True)
class Request:
    method: str
    route: str  # Under /api/, and quoted.
    query: Mapping[str, object] = field(default_factory=dict)
    body: Json | None = None
    files: Sequence[Incoming] | None = None  # With these, `body` holds a form's fields.

    @property
    def query_string(self) -> str:
        given = {name: value for name, value in self.query.items() if value is not None}
        return urlencode(given, doseq=True, errors="replace")

    @property
    def json(self) -> bytes:
        """NaN is sent as a text: JSON cannot hold it, and the API should name the field."""
        body = {
            name: str(value) if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in (self.body or {}).items()
        }
        return json.dumps(body).encode()

    @property
    def form(self) -> dict[str, list[str]]:
        return {
            name: [str(each) for each in (value if isinstance(value, list) else [value])]
            for name, value in (self.body or {}).items()
            if value is not None
        }


@dataclass(frozen=True)
class Reply:
    source: str  # For messages.
    status: int
    chunks: Iterator[bytes]
    size: int | None = None

    def json(self) -> Json:
        """Raises the refusal, if it is one."""
        if self.status == 204:
            return {}
        try:
            body = json.loads(b"".join(self.chunks))
        except (ValueError, RecursionError):
            body = None
        known = isinstance(body, dict)
        if known and isinstance(nested := body.get("error"), dict):  # As OpenAI's routes refuse.
            body = {"error": nested.get("message", ""), "code": nested.get("code") or ""}
        if self.status in (502, 503, 504):
            reason = body.get("error", "") if known else ""
            raise Unreachable(f"{self.source} answered {self.status}. {reason}".strip())
        if not known:
            raise Rejected(
                f"{self.source} answered {self.status}, and not as Vinoteca does. Check --url, "
                "and any proxy on the way."
            )
        if self.status >= 300:
            raise Refused(self.status, {"error": f"{self.source} answered {self.status}."} | body)
        return dict(body)
