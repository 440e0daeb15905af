"""Options that several commands share, and how they reach Django's settings."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any

import click

from registry.errors import Rejected
from registry.limits import Limit
from registry.sizes import parse_size
from vinoteca import bootstrap, data_dir

# As OVMS has them: bare, or with true or false.
SWITCH: dict[str, Any] = {"type": bool, "is_flag": False, "flag_value": True, "default": None}


class Amount(click.ParamType):
    name = "amount"

    def __init__(self, parse: Callable[[str], int] = parse_size) -> None:
        self._parse = parse

    def convert(self, value: Any, param: Any, ctx: Any) -> int:
        try:
            return self._parse(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


class _Option(click.Option):
    def resolve_envvar_value(self, ctx: click.Context) -> str | None:
        """For a Service named vinoteca, Kubernetes sets VINOTECA_PORT to its address."""
        value = super().resolve_envvar_value(ctx)
        return None if value and value.startswith("tcp://") else value


def option(name: str, **attributes: Any) -> Callable[[Any], Any]:
    return click.option(f"--{name}", cls=_Option, envvar=f"VINOTECA_{name.upper()}", **attributes)


def all_of(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda command: reduce(lambda so_far, each: each(so_far), reversed(options), command)


def limit_options(*limits: Limit) -> Callable[[Any], Any]:
    return all_of(
        *(option(x.name, type=Amount(x.parse), default=x.default, help=x.help) for x in limits)
    )


data_dir_option = option(
    "data_dir",
    type=click.Path(file_okay=False),
    default=data_dir.DEFAULT,
    help="The folder for the database, the models and the compile cache.",
)
log_options = all_of(
    option(
        "log_level",
        type=click.Choice(["TRACE", "DEBUG", "INFO", "WARNING", "ERROR"], case_sensitive=False),
        default="INFO",
        help="The least severity to log. DEBUG adds a line for each HTTP request.",
    ),
    option(
        "log_format",
        type=click.Choice(["text", "json"], case_sensitive=False),
        default="text",
        help="With json, each line of the log is an object.",
    ),
)
cache_dir_option = option(
    "cache_dir",
    type=click.Path(file_okay=False, resolve_path=True),
    help="Keep the compile cache under this folder, and not in the data folder.",
)
extension_option = option(
    "cpu_extension",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True),
    help="A library with further OpenVINO operations.",
)


def export(**options: object) -> None:
    """The settings read variables, and so do child processes."""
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
                from registry import bucket

                bucket.check()
    except OSError as error:
        raise click.ClickException(
            f"Cannot use the data folder {data_dir.locate()}: {error.strerror}. Choose another "
            "with --data_dir."
        ) from None


@contextmanager
def plain_errors() -> Iterator[None]:
    """A bad setting, or a service that is not there, needs no traceback."""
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
