"""Who may call the inference routes. This is decided in memory, from the snapshot's keys."""

import enum
import ipaddress
import time
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import urlsplit

from inference.engine.errors import Forbidden, NotReady, Unauthorized
from registry.contract import scopes, tokens
from registry.contract.specs import Grant, Snapshot

_FORWARDED = frozenset(
    {b"forwarded", b"via", b"x-forwarded-for", b"x-forwarded-host", b"x-forwarded-proto"}
    | {b"x-real-ip"}
)


class Access(enum.Enum):
    ANYONE = enum.auto()
    LOCAL = enum.auto()  # No key for requests made on this machine, to this machine.
    KEY = enum.auto()

    @classmethod
    def of(cls, bind_address: str | None, *, allow_anonymous: bool, require_key: bool) -> "Access":
        """The bind address decides. A caller's own address proves nothing."""
        if allow_anonymous and not require_key:
            return cls.ANYONE
        return cls.LOCAL if is_loopback(bind_address) and not require_key else cls.KEY

    def check(
        self, headers: Mapping[bytes, bytes], accepted: frozenset[str], snapshot: Snapshot
    ) -> Grant | None:
        """Returns the key's grant, or None for a request that is allowed without a key.

        Even where no key is needed, a revoked, expired or out-of-scope key is refused.
        """
        key_optional = self is Access.ANYONE or (self is Access.LOCAL and is_local(headers))
        if not (secret := presented_key(headers)):
            if key_optional:
                return None
            why = " that comes through a proxy, or names another Host or Origin,"
            # The header's name is in lower case, since gRPC clients refuse upper case.
            raise Unauthorized(
                f"A request{why if self is Access.LOCAL else ''} needs an API key. Create one in "
                "the admin and send it as 'authorization: Bearer KEY'."
            )
        digest = scopes.digest(secret)
        if digest in snapshot.revoked:
            raise Unauthorized("This API key has been revoked.")
        grant = snapshot.keys.get(digest)
        if grant is None and secret.startswith(tokens.PREFIX):
            grant = tokens.read(snapshot.signing_key, secret)
        if grant is None:
            if key_optional:
                return None
            if snapshot.revision < 0:
                raise NotReady("The server is starting.")
            raise Unauthorized("This API key is unknown or has been revoked.")
        if grant.expires and grant.expires <= time.time():
            raise Unauthorized("This API key has expired.")
        if grant.scopes.isdisjoint(accepted):
            raise Forbidden(scopes.refusal(grant.scopes, accepted))
        return grant


def presented_key(headers: Mapping[bytes, bytes]) -> str | None:
    """Anthropic's clients send the key in a header of their own."""
    if (authorization := headers.get(b"authorization")) and (
        secret := scopes.bearer(authorization.decode("latin-1"))
    ):
        return secret
    return own.decode("latin-1").strip() if (own := headers.get(b"x-api-key")) else None


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def is_local(headers: Mapping[bytes, bytes]) -> bool:
    """A web page can reach loopback too, but cannot hide its Origin or forge the Host."""
    origin = headers.get(b"origin")
    return (
        _FORWARDED.isdisjoint(headers)
        and _names_loopback(b"//" + headers.get(b"host", b"localhost"))
        and (origin is None or _names_loopback(origin))
    )


@lru_cache(maxsize=64)
def _names_loopback(url: bytes) -> bool:
    try:
        return is_loopback(urlsplit(url.decode("latin-1")).hostname)
    except ValueError:
        return False
