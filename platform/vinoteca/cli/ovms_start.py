"""The extra steps of `serve` when it is given a config file, as OpenVINO Model Server is."""

import atexit
import os
import shutil
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from filelock import FileLock, Timeout

from registry.ovms.scan import Origin
from vinoteca import data_dir

if TYPE_CHECKING:
    from vinoteca.server.ports import Ports

_SHARED_MEMORY = Path("/dev/shm")  # The only writable place in a read-only container.


def ensure_writable_folders(flags: dict[str, Any]) -> None:
    """OVMS writes nothing, so its container may have no place for our data folder."""
    root = Path(flags["data_dir"]).expanduser().absolute()
    if not _writable(root) and not os.access(root / data_dir.DATABASE, os.F_OK):
        places = (Path(os.environ.get("TMPDIR") or "/tmp"), _SHARED_MEMORY)
        if place := next(filter(_writable, places), None):
            flags["data_dir"] = tempfile.mkdtemp(prefix="vinoteca-", dir=place)
            atexit.register(shutil.rmtree, flags["data_dir"], ignore_errors=True)
            os.environ["TMPDIR"] = os.environ["XDG_CACHE_HOME"] = flags["data_dir"]
            if place == _SHARED_MEMORY and not flags["cache_dir"]:  # Docker's /dev/shm has 64 MB.
                os.environ["VINOTECA_COMPILE_CACHE"] = "false"
            click.echo(
                f"Warning: {root} cannot be written, so logins, keys and uploads last only until "
                "this server stops. Mount a volume there to keep them.",
                err=True,
            )
    elif not _writable(Path(os.environ.get("TMPDIR") or "/tmp")):
        os.environ["TMPDIR"] = str(root / "tmp")
    if flags["cache_dir"] and not _writable(Path(flags["cache_dir"])):
        raise click.UsageError(f"Cannot write to --cache_dir {flags['cache_dir']}.")


@contextmanager
def watching(origin: Origin, poll_seconds: float, ports: "Ports") -> Iterator[None]:
    from django.conf import settings
    from django.db import connection

    from inference.routines import repeat
    from registry import watcher
    from registry.services import config_file

    # A second server's config file would retire the first one's models in this data folder.
    lock = FileLock(settings.DATA_DIR / "config.lock")
    try:
        if connection.vendor == "sqlite":
            lock.acquire(blocking=False)
            if not origin:
                config_file.forget()
                lock.release()
    except Timeout:
        if origin:
            raise click.ClickException(
                f"Another server keeps its config file's models in {settings.DATA_DIR}. Give each "
                "server a --data_dir of its own."
            ) from None
    if not origin:
        yield
        return
    if ports.need_a_key:
        _require_some_access()
    stopping, name = threading.Event(), f"{socket.gethostname()}:pid-{os.getpid()}"
    with closing(watcher.Watcher(origin, name, poll_seconds)) as own:
        thread = repeat(own.tick, watcher.TICK_SECONDS, stopping, what="follow the config file")
        try:
            yield
        finally:
            stopping.set()
            thread.join(1)


def _require_some_access() -> None:
    """OVMS's clients send no key, so the server would look healthy and yet refuse them all."""
    from django.conf import settings
    from django.contrib.auth.models import User

    from registry.models import ApiKey

    will_seed_key = os.environ.get("VINOTECA_API_KEY", "").strip() and not User.objects.exists()
    if not (
        settings.REQUIRE_KEY or settings.FILE_KEY_DIGEST or will_seed_key or ApiKey.objects.exists()
    ):
        raise click.ClickException(
            "On this address a request needs an API key, and there is none yet. Add one of:\n"
            "  --allow_anonymous    to let anyone call the models, as OVMS does\n"
            "  --api_key_file FILE  or the variable API_KEY, to set a key\n"
            "  --require_key        to start anyway, and create keys in the admin"
        )


def _writable(folder: Path) -> bool:
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    return os.access(nearest, os.W_OK | os.X_OK)
