"""How a protocol declares its HTTP routes."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple, Protocol

from inference.dataplane.plane import DataPlane
from inference.dataplane.selectors import parse_selector
from inference.engine.errors import BadRequest, ServingError
from inference.engine.lifecycle.catalogue import VersionSelector
from inference.protocols import http

GET, POST = ("GET", "HEAD"), ("POST",)
NO_DOTS = r"(?!(?s:.*)/\.\.(?:/|\Z))"  # Put this first in a pattern that could match `..`.


class Services(NamedTuple):
    """What the server gives to each protocol's `routes` function."""

    plane: DataPlane
    reload: Callable[[float], Awaitable[bool]]  # Applies the config file; see `Reloader`.
    strict_readiness: bool


class Sendable(Protocol):
    """A `Response` or a `TextResponse`."""

    async def send(self, send: http.Send) -> None: ...


class Route(NamedTuple):
    """The router answers OPTIONS and wrong methods, and renders what the handler raises."""

    methods: Sequence[str]
    pattern: str  # A regular expression for the whole path. A closing slash is always allowed.
    handler: Callable[..., Awaitable[Sendable]]  # Takes the `Request`, and then the arguments.
    # Makes the arguments from the pattern's groups. The result is cached for each path.
    arguments: Callable[..., tuple[Any, ...]] = lambda *groups: groups
    render: http.Render = http.error_response


def name_and_selector(name: str, version: str | None) -> tuple[str, VersionSelector]:
    """`Route.arguments` for a pattern whose two groups are a model and its version or alias."""
    return name, parse_selector(version)


def no_route(path: str, advice: str = "") -> ServingError:
    if ".." in path.split("/"):
        return BadRequest("A path cannot hold '..'.")
    return http.RouteNotFound(f"There is no route {path[:300]}. {advice}".rstrip())


class Prefix(NamedTuple):
    """The error for paths that begin with `start` and match no route. The longest prefix wins.

    Paths under no prefix go to Django, so a protocol that shares `/api/` with Django declares none.
    """

    start: str
    error: Callable[[str], ServingError] = no_route  # Takes the path.
    render: http.Render = http.error_response


Routes = list[Route | Prefix]
