"""Fetches from Hugging Face. Its client reads HF_TOKEN and HF_ENDPOINT; neither is ever stored."""

import io
import json
import os
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar

import httpx

# The client reads these as it is imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
os.environ.setdefault("HF_HUB_DOWNLOAD_TIMEOUT", "30")

import huggingface_hub
from huggingface_hub import constants, errors
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from registry.contract import provenance
from registry.errors import Rejected
from registry.importers.folder import relative_path
from registry.storage.credentials import without_credentials

T = TypeVar("T")

_TIMEOUT_SECONDS = constants.HF_HUB_DOWNLOAD_TIMEOUT
_RETRY_SECONDS = (1, 4)
# These bound how much of a file `preview` reads. The largest GGUF headers have about 15 MB.
_FIRST_RANGE_BYTES, _MAX_PREVIEW_BYTES = 1 << 20, 1 << 25


class HubError(Rejected):
    """A request to the hub failed. The file itself may well be fine."""


def listing(repository: str, revision: str) -> tuple[str, list[str], str]:
    """The revision's commit, the paths of its files, and its licence, if it states one."""
    with _as_hub_errors(repository, revision):
        try:
            info = huggingface_hub.HfApi().model_info(
                repository, revision=revision or None, timeout=_TIMEOUT_SECONDS
            )
        except (json.JSONDecodeError, LookupError, TypeError):
            raise HubError(
                "The hub's answer is not a list of files. Check HF_ENDPOINT, and any proxy on "
                "the way."
            ) from None
    paths = [str(relative_path(each.rfilename)) for each in info.siblings or ()]
    return info.sha or revision, paths, _license(info)


def _license(info: huggingface_hub.ModelInfo) -> str:
    """A model card names one licence or several. For `other`, it may give the real name."""
    card = info.card_data.to_dict() if info.card_data else {}
    tagged = [str(tag)[8:] for tag in info.tags or () if str(tag).startswith("license:")]
    stated = card.get("license") or tagged
    names = stated if isinstance(stated, list) else [stated]
    text = ", ".join(str(card.get("license_name") or n if n == "other" else n) for n in names)
    return provenance.NOT_IN_LINE.sub(" ", text)[: provenance.MAX_LICENSE].strip()


def size(repository: str, commit: str, path: str) -> int:
    with _as_hub_errors(repository, commit):
        url = huggingface_hub.hf_hub_url(repository, path, revision=commit)
        ask = partial(huggingface_hub.get_hf_file_metadata, url, timeout=_TIMEOUT_SECONDS)
        return _retried(ask).size or 0


def download(repository: str, commit: str, path: str, folder: Path) -> str:
    with _as_hub_errors(repository, commit):
        fetch = huggingface_hub.hf_hub_download
        return _retried(lambda: fetch(repository, path, revision=commit, local_dir=folder))


@contextmanager
def preview(repository: str, commit: str, path: str) -> Iterator[IO[bytes]]:
    """The start of a file, which is fetched only as far as it is read."""
    with closing(_ranges(repository, commit, path)) as pieces:
        yield io.BufferedReader(_ChunkReader(pieces))


def _ranges(repository: str, commit: str, path: str) -> Generator[bytes, None, None]:
    start, length = 0, _FIRST_RANGE_BYTES
    with _as_hub_errors(repository, commit):
        url = huggingface_hub.hf_hub_url(repository, path, revision=commit)
        while start < _MAX_PREVIEW_BYTES:
            end = start + length
            asked = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
            with huggingface_hub.get_session().stream(
                "GET", url, headers=build_hf_headers() | asked, timeout=_TIMEOUT_SECONDS
            ) as response:
                if response.status_code == 416:  # The file ended with the last range.
                    return
                hf_raise_for_status(response)
                for piece in response.iter_bytes():
                    yield piece
                    if (start := start + len(piece)) >= _MAX_PREVIEW_BYTES:
                        return
            # A mirror may ignore the range, and then it has sent the whole file.
            if response.status_code != 206 or start != end:
                return
            length = min(2 * length, 4 * _FIRST_RANGE_BYTES)


class _ChunkReader(io.RawIOBase):
    """Reads an iterator of byte chunks as one file."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._rest, self._position = pieces, memoryview(b""), 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._pieces, b""))
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        self._position += count
        return count


def _retried(fetch: Callable[[], T]) -> T:
    """The client itself resumes after a stall, but gives up at a 5xx or a broken connection."""
    for seconds in _RETRY_SECONDS:
        try:
            return fetch()
        except errors.HfHubHTTPError as error:
            if error.response.status_code < 500:
                raise
        except httpx.NetworkError:
            pass
        time.sleep(seconds)
    return fetch()


@contextmanager
def _as_hub_errors(repository: str, revision: str) -> Iterator[None]:
    if not (huggingface_hub.get_token() or "").isascii():
        raise HubError("HF_TOKEN holds a character that no token has. Copy it again.")
    try:
        yield
    except errors.LocalEntryNotFoundError as error:  # How the client wraps a failed HEAD request.
        raise HubError(_explain(error.__cause__ or error, repository, revision)) from None
    except (
        *(httpx.HTTPError, httpx.InvalidURL, errors.HFValidationError, errors.OfflineModeIsEnabled),
        RuntimeError,  # From the client's Xet transport.
    ) as error:
        raise HubError(_explain(error, repository, revision)) from None


def _explain(error: BaseException, repository: str, revision: str) -> str:
    match error:
        case errors.GatedRepoError():
            return f"'{repository}' is gated. Accept its terms on its page, and {_token_advice()}"
        case errors.RevisionNotFoundError():
            return f"'{repository}' has no revision '{revision}'."
        case errors.HfHubHTTPError() if (status := error.response.status_code) in (401, 403, 404):
            # A mirror may not say whether the repository or the revision is missing.
            at = f" at the revision '{revision}'" if revision else ""
            return (
                f"The hub does not give out '{repository}'{at} ({status}). Check the spelling; if "
                f"it is private, {_token_advice()}"
            )
        case errors.HfHubHTTPError():
            return f"The hub answered {error.response.status_code} for '{repository}'. Try again."
        case errors.HFValidationError():
            return str(error)
        case httpx.TimeoutException():
            return (
                f"The hub stopped answering for '{repository}': nothing came for "
                f"{_TIMEOUT_SECONDS} s. Try again, or raise HF_HUB_DOWNLOAD_TIMEOUT."
            )
    return (
        f"Cannot fetch '{repository}' from the hub: {without_credentials(error)}. Check the "
        "network, and HF_ENDPOINT if it is set."
    )


def _token_advice() -> str:
    if huggingface_hub.get_token():
        return (
            "check that the token in HF_TOKEN is valid and may read it. It was sent, and refused."
        )
    return "set HF_TOKEN to a token that may read it, where the pull runs."
