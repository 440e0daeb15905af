"""`vinoteca list`."""

import click

from vinoteca.cli import output
from vinoteca.cli.target import Target, with_target


@click.command("list")
@with_target
def list_models(target: Target) -> None:
    """Show the models and what they serve."""
    models = target.connect().all("models/")
    output.result(models)
    if not models:
        output.say(
            "No models yet. Add one with `vinoteca add NAME PATH` or `vinoteca pull HUB_ID`."
        )
        return
    rows = (
        (
            m["name"],
            m["status"],
            ", ".join(map(str, m["serving"])),
            ", ".join(m["devices"]),
            m["error"],
        )
        for m in models
    )
    output.table(("MODEL", "STATUS", "SERVING", "RUNS ON", "PROBLEM"), rows)
