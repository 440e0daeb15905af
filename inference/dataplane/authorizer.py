"""Checks a request's API key: its scopes, the models that it covers, and its rate limit."""

import time
from collections.abc import Mapping
from typing import Protocol

from inference.dataplane.access import Access
from inference.engine.errors import Forbidden, RateLimited
from inference.engine.lifecycle.pool import Pool
from registry.contract.specs import Grant


class Caller(Protocol):
    @property
    def headers(self) -> Mapping[bytes, bytes]: ...


class Authorizer:
    """Use it only on the event loop. A grant of None means that the request needs no key."""

    def __init__(self, access: Access, pool: Pool) -> None:
        self._access = access
        self._pool = pool
        # By key: the requests left, and when that was computed.
        self._buckets: dict[int, tuple[float, float]] = {}

    def with_access(self, access: Access) -> "Authorizer":
        """A copy with another access rule. Both copies share each key's rate limit."""
        other = Authorizer(access, self._pool)
        other._buckets = self._buckets
        return other

    def check(self, request: Caller, accepted: frozenset[str], name: str = "") -> Grant | None:
        grant = self._access.check(request.headers, accepted, self._pool.snapshot)
        if name:
            check_model(grant, name)
        return grant

    def check_rate(self, grant: Grant | None) -> None:
        """A token bucket that holds one minute's requests, and refills evenly."""
        if grant and (rate := grant.requests_per_minute):
            now = time.monotonic()
            left, then = self._buckets.get(grant.key_id, (rate, now))
            left = min(rate, left + (now - then) * rate / 60)
            if left < 1:
                raise RateLimited(
                    f"This API key is limited to {rate} requests a minute.", (1 - left) * 60 / rate
                )
            self._buckets[grant.key_id] = left - 1, now


def check_model(grant: Grant | None, name: str) -> None:
    if grant and not grant.covers(name):
        raise Forbidden(f"This API key is limited to other models than '{name[:200]}'.")
