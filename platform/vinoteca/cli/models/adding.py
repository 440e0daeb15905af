"""`vinoteca add` and `vinoteca pull`."""

import json
from pathlib import Path
from typing import Any

import click

from registry.importers import Incoming
from registry.importers.checkpoints import WEIGHT_FORMATS
from vinoteca.cli import mlflow_models, output
from vinoteca.cli.client import Client, Json, model_route, waiting
from vinoteca.cli.completion import name_argument
from vinoteca.cli.files import files_at
from vinoteca.cli.models.provenance import provenance_options, take_provenance
from vinoteca.cli.options import timeout_option
from vinoteca.cli.target import Target, with_target

weight_format_option = click.option(
    "--weight_format",
    type=click.Choice(WEIGHT_FORMATS, case_sensitive=False),
    callback=lambda _context, _option, value: value or "",
    help="For converting safetensors. By default int8 for language models, and fp16 for others.",
)


@click.command()
@name_argument()
@click.argument("paths", nargs=-1, required=True, type=click.Path())
@weight_format_option
@provenance_options
@click.option(
    "--wait", is_flag=True, help="Wait until the version serves, and fail if it does not."
)
@timeout_option(600)
@with_target
def add(
    target: Target, name: str, paths: tuple[str, ...], wait: bool, timeout: float, **fields: Any
) -> None:
    """Add files, a folder or an archive as the next version of the model NAME.

    PATHS may also be an MLflow model: its folder, or models:/name/3 or models:/name@alias, which
    is fetched from MLFLOW_TRACKING_URI.
    """
    route, provenance = model_route(name, "versions"), take_provenance(fields)
    if any(map(mlflow_models.recognizes, paths)):
        files, provenance = _from_mlflow(target, paths, provenance)
    else:
        files = [file for path in paths for file in files_at(_existing(path))]
    fields |= {key: json.dumps(v) if isinstance(v, dict) else v for key, v in provenance.items()}
    client = target.connect(create=True, url_wins=True)
    added = client.upload(route, files, paths=[file.name for file in files], **fields)
    subject = f"version {added['version']} of '{name}'"
    output.say(f"Added {subject}." if added["created"] else f"These files are {subject}.")
    target.is_served(client)
    if wait:
        _await_serving(client, added, timeout)
    output.result(added)


@click.command()
@click.argument("source", metavar="HUB_ID")
@click.option("--name", default="", help="The name to serve it as. By default, its owner/name.")
@click.option("--revision", default="", help="A branch, tag or commit.")
@click.option("--file", default="", help="Which .gguf, .onnx or .xml file, if there are several.")
@weight_format_option
@provenance_options
@timeout_option(600, "for the model to serve, once it is downloaded")
@with_target
def pull(target: Target, timeout: float, **order: Any) -> None:
    """Add a model from Hugging Face, converting it if need be.

    HUB_ID is owner/name, or a link to the repository or one of its files.
    It uses HF_TOKEN and HF_ENDPOINT from this shell or, with --url, from the server.
    """
    provenance = take_provenance(order)
    client = target.connect(create=True, url_wins=True)
    pulled = client.pull(**order, **provenance)
    subject = f"version {pulled['version']} of '{pulled['model']}'"
    revision = f"revision {pulled['revision'][:12]}"
    output.say(
        f"Pulled {revision} as {subject}." if pulled["created"] else f"Its {revision} is {subject}."
    )
    if target.is_served(client):
        _await_serving(client, pulled, timeout)
    output.result(pulled)


def _existing(path: str) -> Path:
    if not (path and Path(path).exists()):
        raise click.BadParameter(f"Path {path!r} does not exist.", param_hint="'PATHS...'")
    return Path(path)


def _from_mlflow(
    target: Target, paths: tuple[str, ...], given: Json
) -> tuple[list[Incoming], Json]:
    """What the command line gives wins over what the run recorded."""
    if len(paths) > 1:
        raise click.UsageError("Give an MLflow model alone, with no other path.")
    found = target.opened.enter_context(mlflow_models.read(paths[0]))
    merged = {key: {**getattr(found, key), **given.get(key, {})} for key in ("tags", "metrics")}
    return found.files, merged | {"notes": given.get("notes", found.notes or None)}


def _await_serving(client: Client, added: Json, timeout: float) -> None:
    name, number = added["model"], added["version"]
    # A server may be starting, so the lack of a worker is no failure yet.
    first = client.get(model_route(name, "versions", number))
    if first["status"] == "checking" and first["detail"]:
        output.note(f"{first['detail']} Waiting up to {timeout:g} s for one to check the version.")
    version = waiting.serving(client, name, number, timeout)
    if str(number) in client.get(model_route(name))["live"]:
        output.say(f"It is serving. {version['warning']}".strip())
    else:
        output.say(f"It is serving requests that name it. {version['warning']}".strip())
        output.note(f"It is not live yet. `vinoteca promote {name} {number}` releases it.")
