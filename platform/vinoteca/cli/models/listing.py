"""`vinoteca list`."""

from collections.abc import Iterable

import click

from registry.contract.sizes import format_size
from vinoteca.cli import output
from vinoteca.cli.client import Json
from vinoteca.cli.models.provenance import pairs
from vinoteca.cli.target import Target, with_target


@click.command("list")
@click.option(
    "--tag",
    "tags",
    multiple=True,
    metavar="KEY[=VALUE]",
    help="List the versions that have this tag. May be repeated.",
)
@click.option("--search", help="List the versions whose notes, tags or source have these words.")
@with_target
def list_models(target: Target, tags: tuple[str, ...], search: str | None) -> None:
    """Show the models and what they serve, or search their versions."""
    client = target.connect(url_wins=True)
    if tags or search is not None:
        output.result(versions := client.all("versions/", tag=tags, q=search))
        if versions:
            print_versions(versions)
        else:
            output.note("No version matches.")
        return
    output.result(models := client.all("models/"))
    if models:
        print_models(models)
    else:
        output.say(
            "No models yet. Add one with `vinoteca add NAME PATH` or `vinoteca pull HUB_ID`."
        )


def print_models(models: Iterable[Json]) -> None:
    headings = "MODEL", "STATUS", "SERVING", "RUNS ON", "KIND", "SIZE", "AGE", "PROBLEM"
    output.table(headings, map(_model_row, models))


def print_versions(versions: Iterable[Json]) -> None:
    headings = "MODEL", "VERSION", "STATUS", "SIZE", "AGE", "METRICS", "TAGS"
    output.table(headings, map(_version_row, versions))


def _model_row(model: Json) -> tuple[object, ...]:
    serving, devices = ", ".join(map(str, model["serving"])), ", ".join(model["devices"])
    # A server of release 0.1.0 lacks these three fields.
    kind, size = model.get("version_kind"), model.get("size")
    age = output.age(model.get("updated_at") or model["created_at"])
    first = model["name"], model["status"], serving, devices
    return *first, kind, (size and format_size(size)) or "", age, model["error"]


def _version_row(version: Json) -> tuple[object, ...]:
    size, age = format_size(version["size"]), output.age(version["created_at"])
    first = version["model"], version["version"], version["status"]
    return *first, size, age, pairs(version["metrics"]), pairs(version["tags"])
