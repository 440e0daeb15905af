"""`vinoteca add` and `vinoteca list`, on this machine's data folder or on a remote server."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import click

from registry.errors import Rejected, Unreachable
from registry.importers import Incoming
from registry.importers.folder import is_clutter
from registry.names import check_name
from vinoteca import data_dir as data_folder
from vinoteca.cli.options import data_dir_option, export, open_registry, option, require_registry

Json = dict[str, Any]


class Registry(Protocol):
    """Each method returns what the REST API does."""

    def upload(self, name: str, files: list[Incoming]) -> Json: ...
    def version(self, name: str, number: int) -> Json: ...
    def models(self) -> list[Json]: ...


url_option = option("url", help="A server's address, to use instead of the data folder.")
key_option = option("api_key", help="A key for --url. Prefer the variable VINOTECA_API_KEY.")


@click.command()
@click.argument("name")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@data_dir_option
@url_option
@key_option
@option("wait", is_flag=True, help="Wait until the version serves, and fail if it does not.")
@option("timeout", type=click.FloatRange(0), default=600, help="The most seconds to wait.")
def add(name: str, paths: tuple[Path, ...], wait: bool, timeout: float, **where: Any) -> None:
    """Add files, a folder or an archive as the next version of the model NAME."""
    with _refusals():
        check_name(name)
        files = [file for path in paths for file in _files(path)]
        registry = _connect(**where, create=True)
        upload = registry.upload(name, files)
        subject = f"version {upload['version']} of '{name}'"
        click.echo(f"Added {subject}." if upload["created"] else f"These files are {subject}.")
        if wait:
            warning = _wait(registry, name, upload["version"], timeout)["warning"]
            click.echo(f"It is serving. {warning}".strip())


@click.command("list")
@data_dir_option
@url_option
@key_option
def list_models(**where: Any) -> None:
    """Show the models and what they serve."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    with _refusals():
        models = _connect(**where).models()
    if not models:
        click.echo("No models yet. Add one with `vinoteca add NAME PATH`.")
        return
    table = Table("MODEL", "STATUS", "SERVING", "DEVICE", "PROBLEM", box=None, pad_edge=False)
    for model in models:
        serving = ", ".join(map(str, model["serving"])) or "-"
        cells = (model["name"], model["status"], serving, model["target_device"], model["error"])
        table.add_row(*map(Text, cells))
    console = Console()
    (console if console.is_terminal else Console(width=10_000)).print(table)


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except (Rejected, OSError) as error:
        raise click.ClickException(str(error)) from None


def _connect(url: str | None, api_key: str | None, data_dir: str, create: bool = False) -> Registry:
    if url:
        from vinoteca.cli.remote import RemoteRegistry

        return RemoteRegistry(url, api_key)
    export(data_dir=data_dir)
    if not create:
        require_registry()
    elif not data_folder.holds_registry():
        click.echo(
            f"Starting a new registry in {data_folder.locate()}. To use an existing one, give "
            "--data_dir or --url.",
            err=True,
        )
    open_registry()
    from vinoteca.cli.local import LocalRegistry

    return LocalRegistry()


def _files(path: Path) -> Iterator[Incoming]:
    if not path.is_dir():
        yield Incoming(path.name, path)
        return
    seen = set()
    for place, subfolders, names in os.walk(path, followlinks=True):
        folder = Path(place)
        inner = folder.relative_to(path)
        # A working folder may hold the registry itself, with its secret key, or an environment.
        foreign = data_folder.DATABASE in names or "pyvenv.cfg" in names
        if foreign or folder.resolve() in seen:
            subfolders.clear()
            continue
        seen.add(folder.resolve())
        for name in sorted(names):
            if (folder / name).is_file() and not is_clutter(inner / name):
                yield Incoming((path.resolve().name / inner / name).as_posix(), folder / name)


def _wait(registry: Registry, name: str, number: int, timeout: float) -> Json:
    deadline = time.monotonic() + timeout
    while True:
        try:
            version = registry.version(name, number)
        except Unreachable as error:  # It may be restarting.
            obstacle = str(error)
        else:
            if version["serving"]:
                return version
            if version["status"] not in ("checking", "loading"):
                raise Rejected(version["detail"])
            obstacle = f"It is still {version['status']}. Is a worker running?"
        if time.monotonic() > deadline:
            raise Rejected(f"Version {number} does not serve after {timeout:g} s. {obstacle}")
        time.sleep(0.25)
