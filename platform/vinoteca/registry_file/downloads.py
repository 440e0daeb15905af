"""Fetches a version's URL, on the machine that runs the command."""

import hashlib
import netrc
from contextlib import suppress
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

import httpx

from registry.contract.limits import UPLOAD_BYTES
from registry.errors import Rejected
from vinoteca.cli import output


def shown(url: str) -> str:
    """Without the query, which may hold a token."""
    return urlsplit(url)._replace(query="", fragment="").geturl()


def file_name(url: str) -> str:
    return PurePosixPath(unquote(urlsplit(url).path)).name or "download"


def fetch(url: str, target: Path) -> str:
    """Returns the file's SHA-256. This client is never the registry's, so it has no API key."""
    digest, auth = hashlib.sha256(), None
    with suppress(OSError, netrc.NetrcParseError):
        auth = httpx.NetRCAuth()
    try:
        with (
            httpx.stream(
                "GET",
                url,
                auth=auth,
                follow_redirects=True,
                timeout=60,
                headers={"Accept-Encoding": "identity"},
            ) as response,
            target.open("wb") as file,
            output.Steps() as steps,
        ):
            if not response.is_success:
                raise Rejected(f"{shown(url)} answered {response.status_code}.")
            length = response.headers.get("Content-Length", "")
            size = int(length) if length.isdecimal() else 0
            # Some servers label a .tar.gz as gzip-encoded, but its checksum is of the packed file.
            packed = file_name(url).lower().endswith((".gz", ".tgz"))
            for chunk in response.iter_raw() if packed else response.iter_bytes():
                if max(size, file.tell() + len(chunk)) > UPLOAD_BYTES.value:
                    raise Rejected(f"{shown(url)} has over {UPLOAD_BYTES.value:,} bytes.")
                file.write(chunk)
                digest.update(chunk)
                steps.show(f"Downloading {shown(url)}", file.tell() / size if size else None)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Rejected(f"Cannot download {shown(url)}: {error}") from None
    return digest.hexdigest()
