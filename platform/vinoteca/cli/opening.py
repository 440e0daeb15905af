"""Opens the data folder that a command names, and reports errors plainly."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import click

from registry.errors import Rejected
from vinoteca import bootstrap, data_dir


def export(**options: object) -> None:
    """Puts options into the environment, where Django's settings and child processes read them."""
    for name, value in options.items():
        if value is not None:
            os.environ[f"VINOTECA_{name.upper()}"] = str(value)


def open_registry(**options: object) -> None:
    from django.conf import settings

    export(**options)
    try:
        with plain_errors():
            bootstrap.setup(migrate=True)
            if settings.STORAGE:
                from registry.storage import bucket

                bucket.check()
    except OSError as error:
        raise click.ClickException(
            f"Cannot use the data folder {data_dir.locate()}: {error.strerror}. Choose another "
            "with --data_dir."
        ) from None


@contextmanager
def plain_errors() -> Iterator[None]:
    """Reports a bad setting or an unreachable database without a traceback."""
    from django.core.exceptions import ImproperlyConfigured
    from django.db import Error

    try:
        yield
    except (ImproperlyConfigured, Rejected) as error:
        raise click.ClickException(str(error)) from None
    except Error as error:
        reason = " ".join(str(error).split())
        raise click.ClickException(f"Cannot use the database: {reason}") from None


def require_registry() -> None:
    if not data_dir.holds_registry():
        raise click.ClickException(
            f"There is no registry in {data_dir.locate()}. Name its folder with --data_dir, or "
            "start a new one with `vinoteca serve`."
        )


@contextmanager
def refusals() -> Iterator[None]:
    """Reports a refused change or a file error without a traceback."""
    try:
        yield
    except (Rejected, OSError) as error:
        raise click.ClickException(str(error)) from None


def open_local(folder: str, *, create: bool = False, flags: str = "--data_dir") -> None:
    export(data_dir=folder, log_level="WARNING")  # These commands print their own progress.
    if not create:
        require_registry()
    elif not data_dir.holds_registry():
        click.echo(
            f"Starting a new registry in {data_dir.locate()}. To use an existing one, give "
            f"{flags}.",
            err=True,
        )
    open_registry()
