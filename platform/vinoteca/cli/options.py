"""Options that several commands share, and how they reach Django's settings."""

import os
from collections.abc import Callable
from typing import Any

import click

from vinoteca import bootstrap, data_dir


def option(name: str, **attributes: Any) -> Callable[[Any], Any]:
    return click.option(f"--{name}", envvar=f"VINOTECA_{name.upper()}", **attributes)


data_dir_option = option(
    "data_dir",
    type=click.Path(file_okay=False),
    default=data_dir.DEFAULT,
    help="The folder for the database, the models and the compile cache.",
)
log_level_option = option(
    "log_level",
    type=click.Choice(["DEBUG", "INFO", "WARNING", "ERROR"], case_sensitive=False),
    default="INFO",
    help="The least severity to log.",
)


def export(**options: object) -> None:
    """The settings read variables, and so do child processes."""
    os.environ.update({f"VINOTECA_{name.upper()}": str(value) for name, value in options.items()})


def open_registry(**options: object) -> None:
    export(**options)
    try:
        bootstrap.setup(migrate=True)
    except OSError as error:
        raise click.ClickException(
            f"Cannot use the data folder {data_dir.locate()}: {error.strerror}. Choose another "
            "with --data_dir."
        ) from None


def require_registry() -> None:
    if not data_dir.holds_registry():
        raise click.ClickException(
            f"There is no registry in {data_dir.locate()}. Name its folder with --data_dir, or "
            "start a new one with `vinoteca serve`."
        )
