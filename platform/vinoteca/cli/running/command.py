"""`vinoteca run`."""

import sys
from pathlib import Path
from typing import Any

import click
import msgspec

from registry.contract import kinds
from vinoteca.cli.client import Json
from vinoteca.cli.completion import model_names
from vinoteca.cli.running import answers, chat, finding
from vinoteca.cli.running.inputs import read_inputs
from vinoteca.cli.target import Target, with_target


def _parameters(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> Json:
    parameters: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not (key and equals):
            raise click.BadParameter(f"{pair[:60]!r} is not KEY=VALUE, as in temperature=0.")
        try:
            parameters[key] = msgspec.json.decode(text.encode(errors="replace"))
        except (msgspec.DecodeError, RecursionError):
            parameters[key] = text
    return parameters


@click.command()
@click.argument("reference", metavar="MODEL", shell_complete=model_names)
@click.argument("words", metavar="[TEXT | FILE]...", nargs=-1, type=click.Path(readable=False))
@click.option("--system", help="A language model's system message.")
@click.option("--max_tokens", type=click.IntRange(1), help="The most tokens in an answer.")
@click.option(
    "--parameter",
    "-p",
    "parameters",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_parameters,
    help="A field of the request, such as temperature=0 or top_k=3. May be repeated.",
)
@click.option(
    "--output",
    "-o",
    "file",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="The file for generated speech or a generated image.",
)
@with_target
def run(
    target: Target,
    reference: str,
    words: tuple[str, ...],
    system: str | None,
    max_tokens: int | None,
    parameters: Json,
    file: Path | None,
) -> None:
    """Chat with MODEL, or get one answer for a text, a photo or a recording.

    MODEL is a name, NAME@VERSION or NAME@ALIAS. An id from Hugging Face is pulled first if need
    be. With no TEXT or FILE, it reads what is piped in, or else starts a chat. On a data folder it
    needs no server.
    """
    interactive = not words and sys.stdin.isatty()
    inputs = read_inputs(() if interactive else words or ("-",))
    if file and not file.parent.is_dir():
        raise click.BadParameter(f"There is no folder {file.parent}.", param_hint="--output")
    client, model = finding.find_model(target, reference, file)
    if file and model.kind not in answers.FILE_FORMATS:
        raise click.UsageError("--output is only for a model that makes speech or images.")
    if model.kind == kinds.GENERATION:
        parameters |= {"max_tokens": max_tokens} if max_tokens else {}
        talk = chat.Chat(finding.connect(target, client, model), model, system, parameters)
        if interactive:
            chat.converse(talk)
        else:
            talk.ask(inputs)
        return
    if system or max_tokens:
        raise click.UsageError("--system and --max_tokens are only for a language model.")
    if interactive:
        raise click.UsageError(f"'{model.name}' does not chat. Give it a text or a file.")
    ask = answers.prepare(model, inputs, parameters, file)  # Fails before the model is loaded.
    ask(finding.connect(target, client, model))
