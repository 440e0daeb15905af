"""`vinoteca add`, `vinoteca pull` and `vinoteca list`."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

from registry.contract.names import check_name
from registry.errors import Rejected
from registry.importers import Incoming
from registry.importers.checkpoints import WEIGHT_FORMATS
from registry.importers.folder import is_clutter
from vinoteca import data_dir as data_folder
from vinoteca.cli.interface import Registry
from vinoteca.cli.opening import connect, refusals
from vinoteca.cli.options import registry_options
from vinoteca.cli.progress import await_serving, follow

weight_format_option = click.option(
    "--weight_format",
    type=click.Choice(WEIGHT_FORMATS, case_sensitive=False),
    callback=lambda _context, _option, value: value or "",
    help="For converting safetensors. By default int8 for language models, and fp16 for others.",
)


@click.command()
@click.argument("name")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@registry_options
@weight_format_option
@click.option(
    "--wait", is_flag=True, help="Wait until the version serves, and fail if it does not."
)
@click.option("--timeout", type=click.FloatRange(0), default=600, help="The most seconds to wait.")
def add(
    name: str, paths: tuple[Path, ...], weight_format: str, wait: bool, timeout: float, **where: Any
) -> None:
    """Add files, a folder or an archive as the next version of the model NAME."""
    with refusals():
        check_name(name)
        files = [file for path in paths for file in _files(path)]
        registry = connect(where["url"], where["api_key"], where["data_dir"], create=True)
        upload = registry.upload(name, files, weight_format)
        subject = f"version {upload['version']} of '{name}'"
        click.echo(f"Added {subject}." if upload["created"] else f"These files are {subject}.")
        _is_served(registry, where["data_dir"])
        if wait:
            click.echo(await_serving(registry, name, upload["version"], timeout))


@click.command()
@click.argument("source", metavar="HUB_ID")
@click.option("--name", default="", help="The name to serve it as. By default, its owner/name.")
@click.option("--revision", default="", help="A branch, tag or commit.")
@click.option("--file", default="", help="Which .gguf, .onnx or .xml file, if there are several.")
@weight_format_option
@registry_options
@click.option(
    "--timeout",
    type=click.FloatRange(0),
    default=600,
    help="The most seconds to wait for the model to serve, once it is downloaded.",
)
def pull(data_dir: str, url: str | None, api_key: str | None, timeout: float, **order: str) -> None:
    """Add a model from Hugging Face, converting it if need be.

    HUB_ID is owner/name, or a link to the repository or one of its files.
    It uses HF_TOKEN and HF_ENDPOINT from this shell or, with --url, from the server.
    """
    with refusals():
        registry = connect(url, api_key, data_dir, create=True)
        with registry.pull(**order) as pulled:
            name, number = pulled["model"], pulled["version"]
            version = follow(registry, name, number, ["importing"], math.inf)
        if version["state"] == "failed":
            raise Rejected(version["error"])
        subject = f"version {number} of '{name}'"
        revision = f"revision {version['revision'][:12]}"
        click.echo(
            f"Pulled {revision} as {subject}."
            if pulled["created"]
            else f"Its {revision} is {subject}."
        )
        if _is_served(registry, data_dir):
            click.echo(await_serving(registry, name, number, timeout))


@click.command("list")
@registry_options
def list_models(data_dir: str, url: str | None, api_key: str | None) -> None:
    """Show the models and what they serve."""
    with refusals():
        models = connect(url, api_key, data_dir).models()
    if not models:
        click.echo(
            "No models yet. Add one with `vinoteca add NAME PATH` or `vinoteca pull HUB_ID`."
        )
        return
    table = Table("MODEL", "STATUS", "SERVING", "RUNS ON", "PROBLEM", box=None, pad_edge=False)
    for model in models:
        serving = ", ".join(map(str, model["serving"])) or "-"
        devices = ", ".join(model["devices"]) or "-"
        cells = (model["name"], model["status"], serving, devices, model["error"])
        table.add_row(*map(Text, cells))
    console = Console()
    (console if console.is_terminal else Console(width=10_000)).print(table)


def _is_served(registry: Registry, data_dir: str) -> bool:
    """Prints a note if no server is running."""
    if not (served := registry.is_served()):
        place = Path(data_dir).resolve()
        click.echo(f"No server is running on {place}; `vinoteca serve` starts one.", err=True)
    return served


def _files(path: Path) -> Iterator[Incoming]:
    if not path.is_dir():
        yield Incoming(path.name, path)
        return
    seen = set()
    for place, subfolders, names in os.walk(path, followlinks=True):
        folder = Path(place)
        inner = folder.relative_to(path)
        # Skip a data folder, which holds the secret key, and a Python virtual environment.
        foreign = data_folder.DATABASE in names or "pyvenv.cfg" in names
        if foreign or folder.resolve() in seen:
            subfolders.clear()
            continue
        seen.add(folder.resolve())
        for name in sorted(names):
            if (folder / name).is_file() and not is_clutter(inner / name):
                yield Incoming((path.resolve().name / inner / name).as_posix(), folder / name)
