"""Talks to Hugging Face. Its client reads HF_TOKEN and HF_ENDPOINT; neither is ever stored."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx

# The client reads these as it is imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"

import huggingface_hub
from huggingface_hub import errors

from registry.credentials import without_credentials
from registry.errors import Rejected
from registry.importers import checkpoints, hub_files
from registry.importers.folder import relative_path

_TIMEOUT_SECONDS = 30
_TOKEN_ADVICE = "set HF_TOKEN to a token that may read it, where the pull runs."


class Found(NamedTuple):
    commit: str
    paths: list[str]
    convert: bool


def repository_id(text: str) -> str:
    """Also takes the address of the repository's page."""
    repository = re.sub(r"^https?://[^/]+/", "", text.strip()).strip("/")
    if not re.fullmatch(r"(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", repository, re.ASCII):
        raise Rejected(f"{text[:200]!a} is not a repository's id. Write it as owner/name.")
    return repository


def find(repository: str, *, revision: str, file: str, weight_format: str) -> Found:
    """Pins the revision and chooses the files. It fetches only what that takes."""
    with _refusals(repository, revision), tempfile.TemporaryDirectory() as scratch:
        info = huggingface_hub.HfApi().model_info(
            repository, revision=revision or None, timeout=_TIMEOUT_SECONDS
        )
        commit = info.sha or revision
        paths = [str(relative_path(sibling.rfilename)) for sibling in info.siblings or ()]
        config, modules = (
            download(repository, commit, name, Path(scratch)) if name in paths else None
            for name in ("config.json", "modules.json")
        )
        described = (
            checkpoints.read_config(config) if config else {},
            modules.read_text(errors="replace") if modules else "",
        )
    generates = checkpoints.task_of(*described) == checkpoints.GENERATION_TASK
    chosen = hub_files.select(paths, file=file, generates=generates, weight_format=weight_format)
    if chosen.convert:
        checkpoints.require_task(*described)
    return Found(commit, *chosen)


def size(repository: str, commit: str, path: str) -> int:
    with _refusals(repository, commit):
        url = huggingface_hub.hf_hub_url(repository, path, revision=commit)
        return huggingface_hub.get_hf_file_metadata(url, timeout=_TIMEOUT_SECONDS).size or 0


def download(repository: str, commit: str, path: str, folder: Path) -> Path:
    with _refusals(repository, commit):
        return Path(
            huggingface_hub.hf_hub_download(repository, path, revision=commit, local_dir=folder)
        )


@contextmanager
def _refusals(repository: str, revision: str) -> Iterator[None]:
    try:
        yield
    except errors.GatedRepoError:
        raise Rejected(
            f"'{repository}' is gated. Accept its terms on its page, and {_TOKEN_ADVICE}"
        ) from None
    except errors.RevisionNotFoundError:
        raise Rejected(f"'{repository}' has no revision '{revision}'.") from None
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        if status not in (401, 403, 404):
            raise Rejected(f"The hub answered {status} for '{repository}'. Try again.") from None
        at = f" at the revision '{revision}'" if revision else ""  # A mirror may not say which.
        raise Rejected(
            f"The hub does not give out '{repository}'{at} ({status}). Check the spelling; if it "
            f"is private, {_TOKEN_ADVICE}"
        ) from None
    except errors.HFValidationError as error:
        raise Rejected(str(error)) from None
    except (httpx.HTTPError, errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled) as error:
        reason = without_credentials(error.__cause__ or error)
        raise Rejected(
            f"Cannot fetch '{repository}' from the hub: {reason}. Check the network, and "
            "HF_ENDPOINT if it is set."
        ) from None
