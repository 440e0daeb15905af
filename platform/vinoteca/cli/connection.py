"""The registry that a command works on: this machine's data folder, or a remote server's."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from registry.errors import Rejected
from vinoteca import data_dir as data_folder
from vinoteca.cli.interface import Registry
from vinoteca.cli.opening import export, open_registry, require_registry
from vinoteca.cli.options import option
from vinoteca.cli.remote import RemoteRegistry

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
