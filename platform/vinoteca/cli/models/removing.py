"""`vinoteca rm`."""

import click

from vinoteca.cli import output
from vinoteca.cli.client import Refused, model_route
from vinoteca.cli.completion import name_argument, version_argument
from vinoteca.cli.models.releasing import alias_route
from vinoteca.cli.target import Target, with_target


@click.command()
@name_argument()
@version_argument(required=False)
@click.option("--alias", help="Delete only this alias.")
@click.option("--force", is_flag=True, help="Delete it even if that breaks something else.")
@output.yes_option
@with_target
def rm(
    target: Target, name: str, version: int | None, alias: str | None, force: bool, yes: bool
) -> None:
    """Delete the model NAME with all its files, or one VERSION of it."""
    if version and alias is not None:
        raise click.UsageError("Give either a version or --alias, not both.")
    client = target.connect()
    if alias is not None:
        route, subject = alias_route(name, alias), f"the alias '{alias}' of '{name}'"
    elif version:
        route, subject = model_route(name, "versions", version), f"version {version} of '{name}'"
    else:
        count = client.get(model_route(name, "versions"), limit=1)["count"]
        route, subject = model_route(name), f"'{name}' and its {count} version{'s' * (count != 1)}"
    client.get(route)  # So that nobody is asked about something that does not exist.
    output.confirm(f"Delete {subject} from {target}?", yes)
    try:
        client.delete(route, if_unused=not force)
    except Refused as error:
        if error.code == "in_use":
            error.args = (
                f"{error} --force deletes it anyway, unless an alias or a pipeline names it.",
            )
        raise
    output.say(f"Deleted {subject}.")
    output.result({"model": name, "version": version, "alias": alias, "deleted": True})
