"""Reads `--public_url`, the address at which browsers reach this server."""

import re
from typing import NamedTuple

from django.core.exceptions import ImproperlyConfigured

_URL = re.compile(
    r"(?P<origin>https?://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?)"
    r"(?P<path>(/(?!\.\.?(/|$))[\w.~-]+)*)/*",
    re.ASCII | re.IGNORECASE,
)
_OUR_ROUTES = ("admin", "api", "static", "metrics", "v1", "v2", "v3")


class PublicUrl(NamedTuple):
    origin: str  # As a browser writes it in the Origin header.
    path: str  # Empty, or like "/ml".


def parse(text: str) -> PublicUrl:
    if not (text := text.strip()):
        return PublicUrl("", "")
    if not (match := _URL.fullmatch(text)):
        raise ImproperlyConfigured(
            "--public_url must look like https://models.example.com or https://example.com/ml. "
            "Its path may have letters, digits and - . _ ~, and nothing may follow the path."
        )
    origin, path = match["origin"].lower(), match["path"]
    # Requests are accepted with or without the path, so it must not look like one of our routes.
    if path and (first := path.split("/")[1]) in _OUR_ROUTES:
        raise ImproperlyConfigured(
            f"The path of --public_url cannot begin with /{first}, which is one of Vinoteca's own "
            f"routes. Give the address that comes before /{first}, or choose another path."
        )
    return PublicUrl(origin.removesuffix(":443" if origin.startswith("https") else ":80"), path)
