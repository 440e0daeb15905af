"""The S3 bucket that holds versions' files, where machines share no volume."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError
from botocore.exceptions import ConnectionError as NoConnection
from django.conf import settings
from django.core.files import File
from s3transfer.exceptions import RetriesExceededError
from storages.backends.s3 import S3Storage

from registry.errors import StorageFailed
from registry.importers.folder import files_in
from registry.storage.credentials import without_credentials


def check() -> None:
    with _storage() as storage:
        list(storage.bucket.objects.filter(Prefix=_key("")).page_size(1).limit(1))


def put(prefix: str, source: Path) -> None:
    with _storage() as storage:
        for path in files_in(source):
            with path.open("rb") as file:
                storage.save(f"{prefix}/{path.relative_to(source).as_posix()}", File(file))


def get(prefix: str, names: Iterable[str], target: Path) -> None:
    with _storage() as storage:
        for name in names:
            (path := target / name).parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:  # `storage.open` would make a second copy first.
                storage.bucket.download_fileobj(_key(f"{prefix}/{name}"), file)


def chunks(prefix: str, name: str, size: int) -> Generator[bytes, None, None]:
    """Reads one file as it arrives, with no copy on this machine."""
    with _storage() as storage:
        stored = storage.bucket.Object(_key(f"{prefix}/{name}")).get()
        with closing(stored["Body"]) as body:
            yield from body.iter_chunks(size)


def remove(prefix: str) -> None:
    with _storage() as storage:
        for stored in storage.bucket.objects.filter(Prefix=_key(f"{prefix}/")):
            stored.delete()


def _key(name: str) -> str:
    return f"{_connect(settings.STORAGE).location}/{name}".lstrip("/")


@cache
def _connect(url: str) -> Any:
    """The endpoint and the credentials are found by boto3, as in AWS_ENDPOINT_URL."""
    place = urlsplit(url)
    timeouts = Config(connect_timeout=5, read_timeout=30, retries={"mode": "standard"})
    return S3Storage(
        bucket_name=place.netloc, location=place.path.strip("/"), client_config=timeouts
    )


@contextmanager
def _storage() -> Iterator[Any]:
    failed = f"The model storage, {settings.STORAGE}, failed"
    try:
        yield _connect(settings.STORAGE)
    except (NoConnection, HTTPClientError, RetriesExceededError) as error:
        raise StorageFailed(f"{failed}: {without_credentials(error)}", transient=True) from None
    except ClientError as error:
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        if status == 404 and error.operation_name in ("HeadObject", "GetObject"):
            raise StorageFailed(
                f"{failed}: a file of this version is not there. Every server, worker and command "
                "needs the same VINOTECA_STORAGE.",
                transient=False,
            ) from None
        reason = without_credentials(error)
        raise StorageFailed(f"{failed}: {reason}", transient=status >= 500) from None
    except (BotoCoreError, ValueError) as error:  # A malformed endpoint is a ValueError.
        raise StorageFailed(f"{failed}: {without_credentials(error)}", transient=False) from None
