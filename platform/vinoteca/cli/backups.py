"""`vinoteca backup` and `vinoteca restore`."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from registry.contract.sizes import format_size
from vinoteca import bootstrap
from vinoteca.backups import archive
from vinoteca.cli.interface import BY
from vinoteca.cli.opening import export, open_local, plain_errors, refusals, require_registry
from vinoteca.cli.options import data_dir_option

if TYPE_CHECKING:
    from registry.models import Version
    from vinoteca.backups.contents import Summary


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@data_dir_option
def backup(file: Path, data_dir: str) -> None:
    """Write the models, keys, users and history to FILE. The server may be running."""
    if file == Path("-"):
        raise click.UsageError("A backup cannot be written to a pipe. Name a file.")
    export(data_dir=data_dir)
    require_registry()
    with _clean_exit():
        bootstrap.setup()  # Do not migrate, since the backup may be for undoing an upgrade.
        from vinoteca.backups import saving

        summary = saving.save(file, _report)
        size = format_size(file.stat().st_size)
    click.echo(f"Backed up {_count(summary)} to {file} ({size}).")
    for name in summary.without_files:
        click.echo(f"Left out: the files of '{name}', which belongs to a config file.", err=True)


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Restore even if the registry has models.")
@data_dir_option
def restore(file: Path, replace: bool, data_dir: str) -> None:
    """Replace the registry with the backup in FILE. The server may be running."""
    with _clean_exit():
        made_at = archive.read_header(file).created_at  # Fails before a registry is created.
        open_local(data_dir, create=True)
        from vinoteca.backups import restoring

        summary = restoring.restore(file, _report, replace=replace, by=BY)
    click.echo(f"Restored {_count(summary)}, from {made_at:%Y-%m-%d %H:%M} UTC.")
    for name in summary.without_files:
        click.echo(f"'{name}' serves only with its config file and its folders.", err=True)


@contextmanager
def _clean_exit() -> Iterator[None]:
    """Makes SIGTERM and SIGHUP remove the scratch files, as Ctrl-C does."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # nohup ignores SIGHUP on purpose.
            signal.signal(number, signal.default_int_handler)
    with refusals(), plain_errors():
        yield


def _report(version: "Version") -> None:
    click.echo(f"Copying {version} ({format_size(version.size)})")


def _count(summary: "Summary") -> str:
    counts = {"model": summary.models, "version": summary.versions}
    return " with ".join(f"{n} {noun}{'s' * (n != 1)}" for noun, n in counts.items())
