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

    def content(self) -> bytes:
        """Raises the refusal, if it is one."""
        content = b"".join(self.chunks)
        if self.status < 300:
            return content
        body = _decoded(content)
        if not isinstance(body, dict):
            body = {}
        elif isinstance(nested := body.get("error"), dict):  # As OpenAI's routes refuse.
            body = {"error": nested.get("message", ""), "code": nested.get("code") or ""}
        if self.status in (502, 503, 504):
            raise Unreachable(
                f"{self.source} answered {self.status}. {body.get('error', '')}".strip()
            )
        raise Refused(self.status, body) if "error" in body else self._foreign()

    def json(self) -> Any:
        content = self.content()
        if self.status == 204:
            return {}
        if not isinstance(body := _decoded(content), dict | list):
            raise self._foreign()
        return body

    def _foreign(self) -> Rejected:
        return Rejected(
            f"{self.source} answered {self.status}, and not as Vinoteca does. Check --url, and "
            "any proxy on the way."
        )


def _decoded(content: bytes) -> object:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None
