"""The registry that a command works on: this machine's data folder, or a remote server's."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol

import click

from registry.errors import Rejected
from registry.importers import Incoming
from vinoteca import data_dir as data_folder
from vinoteca.cli.opening import export, open_registry, require_registry
from vinoteca.cli.options import option

BY = "command line"  # In the history.

Json = dict[str, Any]


class Registry(Protocol):
    """Each method gives what the REST API does."""

    def upload(self, name: str, files: list[Incoming], weight_format: str) -> Json: ...
    def pull(self, **order: str) -> AbstractContextManager[Json]: ...
    def version(self, name: str, number: int) -> Json: ...
    def models(self) -> list[Json]: ...
    def is_served(self) -> bool: ...
    def tune(self, name: str, **pending_loads: Any) -> Json: ...
    def tuning(self, number: int) -> Json: ...
    def apply_tuning(self, number: int) -> None: ...
    def stop_tuning(self, number: int) -> None: ...


url_option = option("url", help="A server's address, to use instead of the data folder.")
key_option = option("api_key", help="A key for --url. Prefer the variable VINOTECA_API_KEY.")


@contextmanager
def refusals() -> Iterator[None]:
    try:
        yield
    except (Rejected, OSError) as error:
        raise click.ClickException(str(error)) from None


def connect(url: str | None, api_key: str | None, data_dir: str, create: bool = False) -> Registry:
    if url:
        from vinoteca.cli.remote import RemoteRegistry

        return RemoteRegistry(url, api_key)
    open_local(data_dir, create=create, flags="--data_dir or --url")
    from vinoteca.cli.local import LocalRegistry

    return LocalRegistry()


def open_local(data_dir: str, *, create: bool = False, flags: str = "--data_dir") -> None:
    export(data_dir=data_dir, log_level="WARNING")  # These commands say what happens themselves.
    if not create:
        require_registry()
    elif not data_folder.holds_registry():
        click.echo(
            f"Starting a new registry in {data_folder.locate()}. To use an existing one, give "
            f"{flags}.",
            err=True,
        )
    open_registry()
