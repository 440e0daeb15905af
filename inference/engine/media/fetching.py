"""Fetches an image that a chat names by its URL, if --allowed_media_domains allows the host."""

import asyncio
import io
import ipaddress
import os
import socket
import ssl
from functools import cache

import httpx

from inference.engine import quotas
from inference.engine.errors import BadRequest, TooLarge

VARIABLE = "VINOTECA_ALLOWED_MEDIA_DOMAINS"
MAX_BYTES = 20 << 20
SECONDS = 10.0
# These IPv6 addresses lead to the IPv4 address inside them.
_TRANSLATED = tuple(
    map(ipaddress.ip_network, ("::/96", "::ffff:0:0/96", "64:ff9b::/32", "2001::/32", "2002::/16"))
)


async def fetch(text: str, param: str) -> bytes:
    """`param` is the request's field that holds the URL."""
    try:
        async with asyncio.timeout(SECONDS):
            return await _fetch(httpx.URL(text.strip()))
    except TimeoutError:
        reason = f"It did not arrive within {SECONDS:g} s."
    except _Refused as error:
        reason = str(error)
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, OverflowError) as error:
        reason = f"{str(error)[:200].rstrip('.') or type(error).__name__}."
    raise BadRequest(f"An image's URL was not fetched. {reason}", param)


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    is_site_local = getattr(ip, "is_site_local", False)
    return ip.is_global and not (
        ip.is_multicast or is_site_local or any(ip in each for each in _TRANSLATED)
    )


class _Refused(Exception):
    pass


async def _fetch(url: httpx.URL) -> bytes:
    if url.scheme not in ("http", "https") or not url.host or url.userinfo:
        raise _Refused("It must be a data: URL, or http or https with no user name.")
    allowed = {name.strip().lower() for name in os.environ.get(VARIABLE, "").split(",")}
    target, host = url, url.raw_host.decode()
    if allowed.isdisjoint({url.host, host} - {"all"}):
        if "all" not in allowed:
            raise _Refused(
                f"--allowed_media_domains does not name '{host[:100]}'. "
                "Send the image as a data: URL."
            )
        # The checked address is the one connected to, since a second lookup may give another.
        target = url.copy_with(host=await _public_address(host))
    # A compressed reply could unpack to any size, so it is neither asked for nor unpacked.
    headers = {"Host": url.netloc.decode(), "Accept-Encoding": "identity", "User-Agent": "Vinoteca"}
    async with (
        httpx.AsyncClient(
            verify=await asyncio.to_thread(_tls), trust_env=False, timeout=None
        ) as client,
        client.stream("GET", target, headers=headers, extensions={"sni_hostname": host}) as reply,
    ):
        if reply.status_code != 200:
            redirect = " Redirects are not followed." if reply.is_redirect else ""
            raise _Refused(f"Its server answered {reply.status_code}.{redirect}")
        file = io.BytesIO()
        async for chunk in reply.aiter_raw():
            if file.tell() + len(chunk) > MAX_BYTES:
                raise TooLarge(
                    f"An image at a URL may have {MAX_BYTES:,} bytes, and this has more."
                )
            quotas.count(len(chunk))
            file.write(chunk)
    return file.getvalue()


async def _public_address(host: str) -> str:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    addresses = [str(each[4][0]) for each in found]
    if not all(map(is_public, addresses)):
        raise _Refused("Its host has a private address, so --allowed_media_domains must name it.")
    return addresses[0]


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()
