"""`vinoteca completion`, and the arguments that a shell can complete."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import click
from click.shell_completion import get_completion_class

from vinoteca import bootstrap, data_dir
from vinoteca.cli.client import Client, model_route
from vinoteca.cli.opening import export
from vinoteca.cli.target import Target

Completer = Callable[[click.Context, click.Parameter, str], list[str]]

_SECONDS = 3  # A shell is frozen while it waits.


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands, options and model names in SHELL.

    For bash, add this line to ~/.bashrc: eval "$(vinoteca completion bash)"
    """
    script = get_completion_class(shell)
    assert script
    root = click.get_current_context().find_root().command
    click.echo(script(root, {}, "vinoteca", "_VINOTECA_COMPLETE").source())


def from_registry(words: Callable[[Client, dict[str, Any]], list[str]]) -> Completer:
    """`words` gets the arguments so far. Completing never creates or migrates a registry."""

    def complete(context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
        try:
            with closing(_connect(Target.of(context))) as client:
                return [word for word in words(client, context.params) if word.startswith(start)]
        except Exception:  # Any message would be printed into the line that is being typed.
            return []

    return complete


def _connect(target: Target) -> Client:
    if target.url:
        from vinoteca.cli.client.remote import RemoteClient

        return RemoteClient(target.url, target.api_key, seconds=_SECONDS)
    export(data_dir=target.data_dir, log_level="ERROR")
    if not data_dir.holds_registry():
        raise FileNotFoundError(target.data_dir)
    bootstrap.setup()
    from vinoteca.cli.client.local import LocalClient

    return LocalClient()


@from_registry
def model_names(client: Client, given: dict[str, Any]) -> list[str]:
    return [model["name"] for model in client.all("models/")]


@from_registry
def _numbers(client: Client, given: dict[str, Any]) -> list[str]:
    return [str(each["version"]) for each in client.all(model_route(given["name"], "versions"))]


class _Version(click.ParamType):
    name = "version"

    def convert(self, value: Any, param: Any, ctx: Any) -> int:
        digits = str(value).lower().removeprefix("v")  # Pages and tables write v2.
        if not (digits.isascii() and digits.isdecimal() and len(digits) <= 18 and int(digits)):
            self.fail(f"{value[:40]!r} is not a version's number, such as 2.", param, ctx)
        return int(digits)


def name_argument(*, required: bool = True) -> Callable[[Any], Any]:
    return click.argument("name", required=required, shell_complete=model_names)


def version_argument(*, required: bool = True) -> Callable[[Any], Any]:
    return click.argument("version", required=required, type=_Version(), shell_complete=_numbers)
