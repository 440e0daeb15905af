"""Options that several commands share."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import click

from registry.contract.limits import Limit
from registry.contract.sizes import parse_size
from vinoteca import data_dir

# A boolean flag as OVMS takes it: alone, or followed by true or false.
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


def timeout_option(default: int, what: str = "") -> Callable[[Any], Any]:
    text = f"The most seconds to wait {what}".strip()
    return click.option("--timeout", type=click.FloatRange(0), default=default, help=f"{text}.")


data_dir_option = option(
    "data_dir",
    type=click.Path(file_okay=False),
    default=data_dir.DEFAULT,
    help="The folder for the database, the models and the compile cache.",
)
registry_options = all_of(
    data_dir_option,
    option("url", help="A server's address, to use instead of the data folder."),
    option("api_key", help="A key for --url. Prefer the variable VINOTECA_API_KEY."),
)
wait_options = all_of(
    click.option("--no_wait", is_flag=True, help="Return at once, before the change serves."),
    timeout_option(600),
)
# The options that `serve` and `worker` share.
process_options = all_of(
    option(
        "cache_dir",
        type=click.Path(file_okay=False, resolve_path=True),
        help="Keep the compile cache under this folder, and not in the data folder.",
    ),
    option(
        "cpu_extension",
        type=click.Path(exists=True, dir_okay=False, resolve_path=True),
        help="A library with further OpenVINO operations.",
    ),
    option(
        "log_level",
        type=click.Choice(["TRACE", "DEBUG", "INFO", "WARNING", "ERROR"], case_sensitive=False),
        default="INFO",
        help="The lowest severity to log. DEBUG adds a line for each HTTP request.",
    ),
    option(
        "log_format",
        type=click.Choice(["text", "json"], case_sensitive=False),
        default="text",
        help="With json, each line of the log is a JSON object.",
    ),
)
