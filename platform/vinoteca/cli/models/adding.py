"""`vinoteca add` and `vinoteca pull`."""

from pathlib import Path

import click

from registry.importers.checkpoints import WEIGHT_FORMATS
from vinoteca.cli import output
from vinoteca.cli.client import Client, Json, model_route, waiting
from vinoteca.cli.files import files_at
from vinoteca.cli.target import Target, with_target

weight_format_option = click.option(
    "--weight_format",
    type=click.Choice(WEIGHT_FORMATS, case_sensitive=False),
    callback=lambda _context, _option, value: value or "",
    help="For converting safetensors. By default int8 for language models, and fp16 for others.",
)


@click.command()
@click.argument("name")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@weight_format_option
@click.option(
    "--wait", is_flag=True, help="Wait until the version serves, and fail if it does not."
)
@click.option("--timeout", type=click.FloatRange(0), default=600, help="The most seconds to wait.")
@with_target
def add(
    target: Target,
    name: str,
    paths: tuple[Path, ...],
    weight_format: str,
    wait: bool,
    timeout: float,
) -> None:
    """Add files, a folder or an archive as the next version of the model NAME."""
    route = model_route(name, "versions")
    files = [file for path in paths for file in files_at(path)]
    client = target.connect(create=True)
    added = client.upload(route, files, paths=[f.name for f in files], weight_format=weight_format)
    subject = f"version {added['version']} of '{name}'"
    output.say(f"Added {subject}." if added["created"] else f"These files are {subject}.")
    is_served(client, target)
    if wait:
        _await_serving(client, added, timeout)
    output.result(added)


@click.command()
@click.argument("source", metavar="HUB_ID")
@click.option("--name", default="", help="The name to serve it as. By default, its owner/name.")
@click.option("--revision", default="", help="A branch, tag or commit.")
@click.option("--file", default="", help="Which .gguf, .onnx or .xml file, if there are several.")
@weight_format_option
@click.option(
    "--timeout",
    type=click.FloatRange(0),
    default=600,
    help="The most seconds to wait for the model to serve, once it is downloaded.",
)
@with_target
def pull(target: Target, timeout: float, **order: str) -> None:
    """Add a model from Hugging Face, converting it if need be.

    HUB_ID is owner/name, or a link to the repository or one of its files.
    It uses HF_TOKEN and HF_ENDPOINT from this shell or, with --url, from the server.
    """
    client = target.connect(create=True)
    pulled = client.pull(**order)
    subject = f"version {pulled['version']} of '{pulled['model']}'"
    revision = f"revision {pulled['revision'][:12]}"
    output.say(
        f"Pulled {revision} as {subject}." if pulled["created"] else f"Its {revision} is {subject}."
    )
    if is_served(client, target):
        _await_serving(client, pulled, timeout)
    output.result(pulled)


def is_served(client: Client, target: Target) -> bool:
    """Prints a note if no server is running."""
    if not (served := client.is_served()):
        place = Path(target.data_dir).resolve()
        output.note(f"No server is running on {place}; `vinoteca serve` starts one.")
    return served


def _await_serving(client: Client, added: Json, timeout: float) -> None:
    version = waiting.serving(client, added["model"], added["version"], timeout)
    output.say(f"It is serving. {version['warning']}".strip())
