"""Model repositories in S3, Google Cloud Storage and Azure, reached with OVMS's variables."""

import os
import re
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from registry.errors import Rejected, StorageFailed
from registry.importers.folder import relative_path
from registry.storage.credentials import without_credentials
from registry.storage.locks import lock_beside

Stats = Mapping[str, tuple[int, object]]  # Each file's size, and a value that writes change.

_EXTRAS = {"s3": "s3", "gs": "gcs", "azure": "azure", "az": "azure"}
_AWS_LOGINS = ("AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_")
_SECONDS = 20
_PAUSE_SECONDS = 5

# After a timeout, a bucket is skipped briefly, so that its other entries do not each wait too.
_skip_until: dict[tuple[str, ...], float] = {}


def is_url(path: str) -> bool:
    return bool(re.match(r"\w+://", path))


def folders(url: str) -> dict[str, Stats]:
    """The files right under the path are in the folder with the empty name."""
    found: defaultdict[str, dict[str, tuple[int, object]]] = defaultdict(dict)
    with _opened(url) as (system, root):
        objects = _objects(url, system, root)
    if not objects:  # A bucket has no empty folders, so this is a wrong path or a wrong login.
        raise Rejected(f"There is nothing under {url}.")
    for key, metadata in objects.items():
        path = key.removeprefix(f"{root}/")
        folder, name = path.split("/", 1) if "/" in path else ("", path)
        if name and not name.endswith("/") and key != root and metadata["type"] == "file":
            change = metadata.get("ETag") or metadata.get("etag") or metadata.get("generation")
            found[folder][name] = metadata["size"], str(change)
    return dict(found)


def mirror(
    url: str, names: Iterable[str], root: Path, seal: Callable[[Path], None] = lambda folder: None
) -> None:
    """Downloads the files to `root`, unless it exists. The folders beside it are earlier copies."""
    root.parent.mkdir(parents=True, exist_ok=True)
    with lock_beside(root.parent):
        if root.is_dir():
            return
        shutil.rmtree(draft := root.with_name("draft"), ignore_errors=True)
        download(url, names, draft)
        seal(draft)
        draft.rename(root)
        # Keep the previous copy, since it serves until the new copy has passed its check.
        for old in sorted(root.parent.iterdir(), key=lambda path: path.stat().st_ctime)[:-2]:
            shutil.rmtree(old, ignore_errors=True)


def download(url: str, names: Iterable[str], target: Path) -> None:
    with _opened(url) as (system, root):
        for name in names:
            path = target / relative_path(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            system.get_file(f"{root}/{name}", str(path))


@lru_cache(maxsize=256)
def head(url: str, name: str, most: int, change: object) -> bytes:
    """A file's first bytes, which are fetched again only if `change` differs."""
    with _opened(url) as (system, root), system.open(f"{root}/{name}") as file:
        return bytes(file.read(most))


def _objects(url: str, system: Any, root: str) -> dict[str, dict[str, Any]]:
    """Lists with a timeout: the libraries would retry for minutes, and hold up the whole scan."""
    bucket = tuple(url.split("/")[:3])
    if time.monotonic() >= _skip_until.get(bucket, 0):
        system.invalidate_cache()
        try:
            return dict(system.find(root, detail=True, timeout=_SECONDS))
        except TimeoutError:
            _skip_until[bucket] = time.monotonic() + _PAUSE_SECONDS
    raise Rejected(f"Cannot read {url}: its service has not answered within {_SECONDS} s.")


@contextmanager
def _opened(url: str) -> Iterator[tuple[Any, str]]:
    import fsspec  # Imported late, since most servers have no cloud paths.

    scheme, _, root = url.partition("://")
    if scheme not in _EXTRAS:
        raise Rejected(f"{scheme}:// paths cannot be read. Use a folder, s3://, gs:// or azure://.")
    try:
        protocol, options, root = _settings(scheme, root.strip("/"))
        yield fsspec.filesystem(protocol, **options), root
    except ImportError:
        raise Rejected(
            f"Reading {url} needs an extra: pip install 'vinoteca[{_EXTRAS[scheme]}]'."
        ) from None
    except Rejected:
        raise
    except Exception as error:  # Each cloud's library raises types of its own.
        line = without_credentials(error).partition("\n")[0]
        reason = " ".join(line.split()) or type(error).__name__
        raise StorageFailed(f"Cannot read {url}: {reason[:500]}", transient=True) from None


def _settings(scheme: str, root: str) -> tuple[str, dict[str, Any], str]:
    """With no login in the variables, access is anonymous, as in OVMS."""
    variables = os.environ
    if scheme == "gs":
        # Otherwise gcsfs first asks a gRPC service, which needs a permission that OVMS does not.
        variables.setdefault("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
        token = variables.get("GOOGLE_APPLICATION_CREDENTIALS") or "anon"
        return "gs", {"token": token, "requests_timeout": _SECONDS}, root
    if scheme != "s3":
        if not (login := variables.get("AZURE_STORAGE_CONNECTION_STRING")):
            raise Rejected("An azure:// path needs the variable AZURE_STORAGE_CONNECTION_STRING.")
        return "az", {"connection_string": login}, root
    endpoint = variables.get("S3_ENDPOINT")
    if hosted := re.fullmatch(r"([^/]+:\d+)/(.+)", root):
        endpoint, root = hosted.groups()
    options = {
        "anon": not any(name.startswith(_AWS_LOGINS) for name in variables),
        "endpoint_url": endpoint if not endpoint or is_url(endpoint) else f"http://{endpoint}",
        "client_kwargs": {"region_name": variables.get("AWS_REGION")},
        "config_kwargs": {"retries": {"max_attempts": 1}},
    }
    return "s3", options, root
