"""The `vinoteca` command.

Commands import Django and OpenVINO inside their functions. The flags must set the environment
first, and --help stays quick.
"""

import atexit
import contextlib
import gc
import resource

import click

from vinoteca import __version__
from vinoteca.bootstrap import run_django_command
from vinoteca.cli import exporting
from vinoteca.cli.backups import backup, restore
from vinoteca.cli.config_files import check
from vinoteca.cli.models.adding import add, pull
from vinoteca.cli.models.listing import list_models
from vinoteca.cli.opening import export, plain_errors, require_registry
from vinoteca.cli.options import data_dir_option
from vinoteca.cli.quality.optimize import optimize
from vinoteca.cli.quality.tune import tune
from vinoteca.cli.serve import replica, serve
from vinoteca.cli.worker import worker


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Flags with no command mean `serve`, so our Docker image takes OVMS's arguments."""
        bare = args and args[0].startswith("--") and args[0] not in ("--help", "--version")
        return super().parse_args(ctx, ["serve", *args] if bare else args)


@click.group(
    cls=_Commands,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "token_normalize_func": lambda name: name.replace("-", "_"),  # --rest-port works too.
        "show_default": True,
        "max_content_width": 100,
    },
)
@click.version_option(__version__, prog_name="vinoteca")
def main() -> None:
    """Keep models in a registry, and serve them on OpenVINO.

    Most options can also be set as variables: --rest_port is VINOTECA_REST_PORT.
    """
    # Garbage collection of Django's objects would take a third of start-up and exit time.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    # Each connection, and each file of an upload, is a descriptor; 1,024 is the usual default.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536)), hard))


@main.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@data_dir_option
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def manage(arguments: tuple[str, ...], data_dir: str) -> None:
    """Run one of Django's commands, such as changepassword."""
    export(data_dir=data_dir)
    if arguments[:1] in (("changepassword",), ("createsuperuser",)):
        require_registry()
    with plain_errors():
        run_django_command(["vinoteca manage", *arguments])


for command in (
    *(serve, replica, worker),
    *(add, list_models, pull, tune, optimize),
    *(check, *exporting.COMMANDS, backup, restore),
):
    main.add_command(command)
