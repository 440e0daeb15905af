"""`vinoteca annotate`, and the options for notes, tags and metrics."""

from typing import Any

import click

from registry.contract.provenance import Provenance, parse_metrics, parse_tags
from vinoteca.cli import output
from vinoteca.cli.client import Json, model_route
from vinoteca.cli.completion import name_argument, version_argument
from vinoteca.cli.options import all_of
from vinoteca.cli.target import Target, with_target

provenance_options = all_of(
    click.option("--tag", "tags", multiple=True, metavar="KEY=VALUE", help="May be repeated."),
    click.option(
        "--metric", "metrics", multiple=True, metavar="KEY=NUMBER", help="May be repeated."
    ),
    click.option("--note", "--notes", "notes", help="A text that says what the version is."),
)


def take_provenance(options: dict[str, Any], *, empty_removes: bool = False) -> Json:
    """Removes the three options, and returns the API's fields for those that were given."""
    parsed: Json = {}
    for name, parse in (("tags", parse_tags), ("metrics", parse_metrics)):
        lines = options.pop(name)
        empty = [line for line in lines if empty_removes and line.partition("=")[1:] == ("=", "")]
        parsed[name] = {line[:-1]: None for line in empty}
        parsed[name] |= parse(line for line in lines if line not in empty)
    given = Provenance(notes=options.pop("notes"), **parsed)
    fields: Json = {name: value for name in parsed if (value := getattr(given, name))}
    return fields if given.notes is None else fields | {"notes": given.notes}


def pairs(values: Json) -> str:
    return ", ".join(f"{key}={value}" for key, value in values.items())


@click.command()
@name_argument()
@version_argument()
@provenance_options
@with_target
def annotate(target: Target, name: str, version: int, **options: Any) -> None:
    """Change a version's note, tags and metrics. KEY= with no value removes one."""
    if not (fields := take_provenance(options, empty_removes=True)):
        raise click.UsageError("Give --tag, --metric or --note.")
    changed = target.connect().patch(model_route(name, "versions", version), fields)
    output.say(f"Changed version {version} of '{name}'.")
    output.result(changed)
