"""`vinoteca export`."""

from pathlib import Path

import click

from vinoteca.cli.opening import open_local, plain_errors
from vinoteca.cli.options import data_dir_option


@click.command("export")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@data_dir_option
def export_repository(folder: Path, data_dir: str) -> None:
    """Write the registry to a new FOLDER, as a config.json with a model repository."""
    open_local(data_dir)
    from registry.exporting import export_to

    with plain_errors():
        notes = export_to(folder)
    for note in notes:
        click.echo(f"Left out: {note}", err=True)
    click.echo(f"Serve it with: vinoteca serve --config_path {folder / 'config.json'}")


COMMANDS = (export_repository,)
