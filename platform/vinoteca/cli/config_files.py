"""`vinoteca check`."""

from pathlib import Path

import click

from registry.ovms.paths import resolve
from registry.ovms.report import report
from registry.ovms.scan import Origin, scan
from vinoteca.cli.opening import plain_errors
from vinoteca.cli.options import option


@click.command()
@click.argument("file", required=False, type=click.Path(readable=False))
@option(
    "config_path",
    type=click.Path(readable=False),
    metavar="FILE",
    help="Another way to give FILE, as in `serve`.",
)
def check(file: str | None, config_path: str | None) -> None:
    """List what an OVMS config file uses that is not supported. It loads no model."""
    if not (path := file or config_path):
        raise click.UsageError("Name the config file.")
    with plain_errors():
        lines = report(scan(Origin(path=resolve(path, Path.cwd()))))
    width = max((len(line.name) for line in lines), default=0)
    for line in lines:
        colour = {"ok": "green", "warning": "yellow"}.get(line.verdict, "red")
        click.echo(f"{click.style(f'{line.verdict:8}', colour)}{line.name:{width}}  {line.text}")
    if faults := sum(line.verdict == "error" for line in lines):
        raise click.ClickException(f"{faults} of these would fail. The others would be served.")
    click.echo("All of it is supported.")
