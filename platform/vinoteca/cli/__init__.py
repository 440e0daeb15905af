"""The `vinoteca` command.

Commands import Django and OpenVINO inside their functions. The flags must set the environment
first, and --help stays quick.
"""

import atexit
import contextlib
import gc
import resource
from itertools import chain

import click

from vinoteca import __version__
from vinoteca.bootstrap import run_django_command
from vinoteca.cli import exporting
from vinoteca.cli.backups import backup, restore
from vinoteca.cli.completion import completion
from vinoteca.cli.config_files import check
from vinoteca.cli.models.adding import add, pull
from vinoteca.cli.models.listing import list_models
from vinoteca.cli.models.provenance import annotate
from vinoteca.cli.models.releasing import promote, rollback
from vinoteca.cli.models.removing import rm
from vinoteca.cli.models.settings import set_settings
from vinoteca.cli.models.showing import show
from vinoteca.cli.opening import export, plain_errors, require_registry
from vinoteca.cli.operating.keys import keys
from vinoteca.cli.operating.logs import logs
from vinoteca.cli.operating.status import status
from vinoteca.cli.options import data_dir_option
from vinoteca.cli.quality.evaluate import evaluate
from vinoteca.cli.quality.optimize import optimize
from vinoteca.cli.quality.tune import tune
from vinoteca.cli.running.command import run
from vinoteca.cli.serve import replica, serve
from vinoteca.cli.worker import worker


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Flags with no command mean `serve`, so our Docker image takes OVMS's arguments."""
        bare = args and args[0].startswith("--") and args[0] not in ("--help", "--version")
        return super().parse_args(ctx, ["serve", *args] if bare else args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in _SECTIONS.items():
            shown = (each for each in commands if not each.hidden)
            with formatter.section(title):
                formatter.write_dl([(f"{c.name:<10}", c.get_short_help_str(100)) for c in shown])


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


_SECTIONS: dict[str, tuple[click.Command, ...]] = {
    "Models": (run, pull, add, list_models, show, set_settings, annotate, rm),
    "Releases": (evaluate, promote, rollback, optimize, tune),
    "Servers": (serve, replica, worker, status, logs, keys),
    "The registry": (exporting.export, exporting.apply, check, backup, restore),
    "Other": (completion, manage),
}
for command in chain(*_SECTIONS.values()):
    main.add_command(command)
