"""`vinoteca export` and `vinoteca apply`."""

from functools import partial
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from vinoteca.cli import output
from vinoteca.cli.opening import open_local, plain_errors
from vinoteca.cli.options import timeout_option
from vinoteca.cli.target import Target, with_target

DRIFT = 3  # The exit code of a dry run that finds a difference.


@click.command("export")
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--registry",
    "file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The YAML file to write. Uploaded files and test sets go into a folder beside it.",
)
@with_target
def export(target: Target, folder: Path | None, file: Path | None) -> None:
    """Write the registry to a file for git, or to a folder for OVMS.

    --registry FILE holds models, settings, aliases, gates, pipelines and versions, for `apply`.
    A new FOLDER gets a config.json with a model repository, which has no aliases or gates.
    """
    if file and not folder:
        _export_file(target, file)
    elif folder and not file:
        _export_folder(target, folder)
    else:
        raise click.UsageError("Give either --registry FILE or a FOLDER.")


def _export_file(target: Target, file: Path) -> None:
    from vinoteca.registry_file import exporting

    if str(file) == "-":
        raise click.UsageError("Name a file, since a folder of files goes beside it.")
    models, notes = exporting.export(target.connect(), file)
    for note in notes:
        output.note(f"Left out: {note}")
    output.say(f"Wrote {len(models)} model{'s' * (len(models) != 1)} to {file}.")
    versions = {name: list(model.listed) for name, model in models.items()}
    output.result({"file": str(file), "models": versions, "left_out": notes})


def _export_folder(target: Target, folder: Path) -> None:
    if click.get_current_context().get_parameter_source("url") == ParameterSource.COMMANDLINE:
        raise click.UsageError("A FOLDER is exported on the server's machine. Use --registry FILE.")
    if target.url:
        output.note(f"Exporting {target.data_dir}, since VINOTECA_URL applies only to --registry.")
    open_local(target.data_dir)
    from registry.exporting import export_to

    with plain_errors():
        notes = export_to(folder)
    for note in notes:
        output.note(f"Left out: {note}")
    if notes:
        output.note("`vinoteca export --registry FILE` keeps aliases, gates and every setting.")
    output.say(f"Serve it with: vinoteca serve --config_path {folder / 'config.json'}")
    output.result({"file": str(folder / "config.json"), "left_out": notes})


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--dry_run", is_flag=True, help=f"Change nothing, and exit with {DRIFT} on drift.")
@click.option("--prune", is_flag=True, help="Also delete what the file does not list.")
@output.yes_option
@timeout_option(3600, "for a version to be checked or loaded")
@with_target
def apply(target: Target, file: Path, dry_run: bool, **options: Any) -> None:
    """Show how the registry differs from FILE, and make it match.

    FILE is YAML, as `vinoteca export --registry` writes it. A mistake in it applies nothing.
    """
    from vinoteca.registry_file import running

    connect = partial(target.connect, create=not dry_run)
    if running.apply(file, connect, dry_run=dry_run, **options) and dry_run:
        raise SystemExit(DRIFT)
