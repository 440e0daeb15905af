"""The database, the broker and the file storage: embedded, unless a variable names another."""

import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from vinoteca import data_dir

_CONNECT_SECONDS = 5
_FORMS = {
    "DATABASE_URL": "postgres://user:password@host:5432/name",
    "REDIS_URL": "redis://:password@host:6379/0",
}


def database(root: Path) -> dict[str, Any]:
    if not (url := _url("DATABASE_URL", "postgres", "postgresql")):
        return {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": root / data_dir.DATABASE,
            "OPTIONS": {
                # Builds differ in whether a commit waits for the disk.
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
                # A transaction that reads and then writes would otherwise fail instead of waiting.
                "transaction_mode": "IMMEDIATE",
                "timeout": 20,
            },
        }
    config: dict[str, Any] = environ.Env.db_url_config(url)
    # A server that has vanished, as in a failover, would otherwise be waited on for 15 minutes.
    timeouts = {"connect_timeout": _CONNECT_SECONDS, "tcp_user_timeout": 15_000}
    timeouts |= {"keepalives_idle": 5, "keepalives_interval": 5}
    return config | {"OPTIONS": timeouts | config.get("OPTIONS", {})}


def broker(root: Path) -> tuple[str, str | None, dict[str, Any]]:
    """Celery's URL, transport and transport options."""
    if url := _url("REDIS_URL", "redis", "rediss"):
        if (
            url.startswith("rediss:") and "ssl_cert_reqs" not in url
        ):  # Celery's default is no check.
            url += f"{'&' if '?' in url else '?'}ssl_cert_reqs=required"
        # A change waits for its message to be sent, so a Redis that is down must fail it quickly.
        timeouts = {"max_retries": 0, "socket_connect_timeout": 2, "socket_timeout": 5}
        return url, None, {"global_keyprefix": "vinoteca:", "socket_keepalive": True, **timeouts}
    folder = str(root / "broker")
    options = {"data_folder_in": folder, "data_folder_out": folder, "polling_interval": 0.1}
    return "filesystem://", "vinoteca.broker:Transport", options


def storage() -> str:
    """The bucket's URL, or nothing for the data folder."""
    url = os.environ.get("VINOTECA_STORAGE", "").strip()
    if url and not re.fullmatch(r"s3://[\w.-]+(/[^/?#]+)*/?", url):
        raise ImproperlyConfigured(
            "VINOTECA_STORAGE must look like s3://bucket or s3://bucket/prefix. For a shared "
            "volume, leave it unset and put the data folder there."
        )
    if url and not (find_spec("storages") and find_spec("boto3")):
        raise ImproperlyConfigured("VINOTECA_STORAGE needs `pip install 'vinoteca[s3]'`.")
    return url


def _url(name: str, *schemes: str) -> str:
    """Reads the variable, or the file that NAME_FILE names. Errors never quote the secret URL."""
    file = os.environ.get(f"{name}_FILE")
    try:
        url = (Path(file).read_text("utf-8-sig") if file else os.environ.get(name, "")).strip()
    except OSError as error:
        raise ImproperlyConfigured(f"Cannot read {name}_FILE: {error}") from None
    if file and not url:
        raise ImproperlyConfigured(f"The file that {name}_FILE names is empty.")
    if url and url.partition("://")[0] not in schemes:
        raise ImproperlyConfigured(f"{name} must start with {schemes[0]}://, or be unset.")
    if url and not _is_well_formed(url):
        raise ImproperlyConfigured(
            f"{name} must look like {_FORMS[name]}, with a password's special characters "
            "percent-encoded."
        )
    return url


def _is_well_formed(url: str) -> bool:
    try:
        parts = urlsplit(url)
        path = r"/[^/@]+" if parts.scheme.startswith("postgres") else r"/?\d*"
        return parts.port != 0 and bool(re.fullmatch(path, parts.path)) and not parts.fragment
    except ValueError:
        return False
