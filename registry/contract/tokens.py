"""The playground's short-lived tokens. Each is for one model, and is verified by its signature."""

import base64
import hmac
import time

import msgspec

from registry.contract import scopes
from registry.contract.specs import Grant

PREFIX = "vinot."
SECONDS = 600


def issue(secret: str, model: str) -> str:
    claims = base64.urlsafe_b64encode(msgspec.json.encode([model, int(time.time()) + SECONDS]))
    return f"{PREFIX}{claims.decode()}.{_signature(secret, claims).decode()}"


def read(secret: str, token: str) -> Grant | None:
    claims, _, signature = token.removeprefix(PREFIX).encode().partition(b".")
    if not secret or not hmac.compare_digest(signature, _signature(secret, claims)):
        return None
    model, expires = msgspec.json.decode(base64.urlsafe_b64decode(claims))
    return Grant(scopes=frozenset({scopes.INFER}), models=frozenset({model}), expires=expires)


def _signature(secret: str, claims: bytes) -> bytes:
    return hmac.digest(secret.encode(), b"vinoteca model token " + claims, "sha256").hex().encode()
