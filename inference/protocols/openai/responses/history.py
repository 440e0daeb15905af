"""Stored responses, as one caller sees them. Each is in the process of the version that made it."""

import re
import secrets
from typing import NamedTuple

import msgspec

from inference.dataplane.access import presented_key
from inference.dataplane.plane import DataPlane
from inference.engine.errors import BadRequest, ServingError, TooLarge
from inference.engine.interfaces import Generates
from inference.engine.text.types import STORED_BYTES, STORED_SECONDS, Json
from inference.protocols.http import Request
from registry.contract import scopes

# So that a single chat cannot push out all the others.
_MAX_BYTES = STORED_BYTES // 8
# The id of a response or of one of its items. It begins with the id of the model's version.
_ID = re.compile(r"[a-z]+_(?P<token>(?P<version>-?[0-9a-f]{1,16})-[0-9a-f]{32})(?:_\d+)?")
_GONE = (
    f"A response is kept for {STORED_SECONDS // 60} minutes at most, while its model stays loaded, "
    "and only for the key that made it."
)


class ResponseNotFound(ServingError):
    status = 404
    code = "response_not_found"


class PreviousNotFound(BadRequest):
    code = "previous_response_not_found"


class Stored(msgspec.Struct):
    items: list[Json]  # The whole input, with that of earlier responses.
    response: Json


class Found(NamedTuple):
    stored: Stored
    model: Generates
    key: str


def new_token(model: Generates) -> str:
    return f"{model.spec.version_id:x}-{secrets.token_hex(16)}"


class History:
    def __init__(self, plane: DataPlane, request: Request) -> None:
        self._plane, self._request = plane, request
        self._found: dict[str, Found | None] = {}
        self._referred: set[str] = set()
        self._read = 0  # Bytes of stored responses.

    def keep(self, model: Generates, token: str, stored: Stored) -> bool:
        if fits := len(content := msgspec.json.encode(stored)) <= _MAX_BYTES:
            model.remember(self._key(token), content)
        return fits

    async def find(self, given: str) -> Found:
        if not (found := await self._find(given)):
            raise ResponseNotFound(f"There is no response '{given[:100]}'. {_GONE}")
        return found

    async def before(self, previous: str) -> list[Json]:
        """All the items up to the end of the previous response."""
        if not (found := await self._find(previous)):
            message = (
                f"There is no response '{previous[:100]}'. {_GONE} Send the whole input instead."
            )
            raise PreviousNotFound(message, "previous_response_id")
        return [*found.stored.items, *found.stored.response["output"]]

    async def resolved(self, item: Json) -> Json:
        """For a reference, the output item that it names."""
        if item.get("type") != "item_reference":
            return item
        if (given := str(item.get("id"))) in self._referred:
            raise BadRequest(f"'input' refers to the item '{given[:100]}' twice.", "input")
        self._referred.add(given)
        found = await self._find(given)
        for each in found.stored.response["output"] if found else ():
            if each["id"] == given:
                return dict(each)
        raise PreviousNotFound(f"There is no item '{given[:100]}'. {_GONE}", "input")

    async def _find(self, given: str) -> Found | None:
        if not (parts := _ID.fullmatch(given)):
            return None
        if (key := self._key(parts["token"])) not in self._found:
            self._found[key] = await self._recall(int(parts["version"], 16), key)
        return self._found[key]

    async def _recall(self, version_id: int, key: str) -> Found | None:
        for model in self._plane.pool.catalogue.servables():
            if model.spec.version_id != version_id or not isinstance(model, Generates):
                continue
            if content := await model.recall(key):
                self._read += len(content)
                if self._read > STORED_BYTES // 2:
                    raise TooLarge("'input' refers to too many long responses. Send their items.")
                return Found(msgspec.json.decode(content, type=Stored), model, key)
        return None

    def _key(self, token: str) -> str:
        """Where no key is needed, callers without one share their responses."""
        grant = self._plane.authorizer.check(self._request, scopes.CAN_INFER)
        owner = scopes.digest(presented_key(self._request.headers) or "") if grant else ""
        return f"{owner} {token}"
