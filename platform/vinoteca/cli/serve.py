"""`vinoteca serve`."""

import os
import signal
import sys
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import click

from inference.process import cores
from registry.contract import limits
from vinoteca.cli import listening, ovms_flags, ovms_start
from vinoteca.cli.opening import open_registry, plain_errors
from vinoteca.cli.options import Amount, data_dir_option, limit_options, option, process_options

_MOST_AUTO_REPLICAS = 8


class _ReplicaCount(click.IntRange):
    name = "number, or auto"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if str(value).lower() != "auto":
            return super().convert(value, param, ctx)
        from inference.engine import memory

        if sys.platform != "linux":  # Only Linux spreads connections over the replicas.
            return 1
        # Each replica has a share of the memory budget, and should get at least 1 GiB.
        return max(1, min(cores.usable(), _MOST_AUTO_REPLICAS, memory.default_budget() >> 30))


@click.command()
@data_dir_option
@listening.options
@option("allow_anonymous", is_flag=True, help="Let anyone call models, on any address.")
@option("require_key", is_flag=True, help="Ask for an API key on loopback too.")
@option("example", is_flag=True, help="On a first start, register a small example model.")
@option("server", type=click.Choice(["uvicorn", "daphne"]), default="uvicorn", help="ASGI server.")
@click.option(
    "--replicas",
    "count",
    envvar="VINOTECA_REPLICAS",
    type=_ReplicaCount(1, 256),
    metavar="N|auto",
    default=1,
    help="Processes that serve the ports. auto is one for each core, up to 8.",
)
@option("no_worker", is_flag=True, help="Start no worker, since `vinoteca worker` runs elsewhere.")
@option("strict_readiness", is_flag=True, help="Be ready only while every enabled model serves.")
@option(
    "memory_budget",
    type=Amount(),
    help="What each replica's models may take, as in 8G. By default, the replicas share three "
    "quarters of the container's or the machine's memory.",
)
@option(
    "drain_seconds",
    type=click.FloatRange(0, 1e6),
    default=0,
    help="After SIGTERM, how long to go on serving while not ready, for a load balancer to notice.",
)
@option(
    "grace_seconds",
    type=click.FloatRange(0, 1e6),
    default=limits.GRACE_SECONDS,
    help="After --drain_seconds, how long running requests and streams have to finish.",
)
@limit_options(*limits.OF_REQUESTS, *limits.OF_FILES)
@process_options
@ovms_flags.options
def serve(example: bool, server: str, count: int, no_worker: bool, **rest: Any) -> None:
    """Start the server, its admin, and a worker. It takes OpenVINO Model Server's flags too."""
    if rest["allow_anonymous"] and rest["require_key"]:
        raise click.UsageError("Give either --allow_anonymous or --require_key, not both.")
    if count == 1:  # With several, each replica limits itself to its share of the cores.
        cores.follow_quota()
    # Our child processes exec at once, so gRPC need not pause its threads around each fork.
    # gRPC reads this variable on import, and reading a Triton config.pbtxt already imports it.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    listening.check_tls(rest)
    origin, poll_seconds = ovms_flags.pop_origin(rest)
    if origin:
        ovms_start.ensure_writable_folders(rest)
    # Ports come first: a failure after the admin is created would lose the generated password.
    ports, listeners, _claims = listening.reserve(rest, as_ovms=bool(origin))
    open_registry(**rest)

    from vinoteca import first_start
    from vinoteca.server import banner
    from vinoteca.server.ports import configure_access
    from vinoteca.server.supervisor import Supervised, run_replicas

    _exit_on_signals()
    configure_access(ports.main.most_public)
    with ExitStack() as stack:
        with plain_errors():
            stack.enter_context(ovms_start.watching(origin, poll_seconds, ports))
        seeded = first_start.seed(example=example)
        print_banner = partial(banner.print_banner, ports, seeded, example=example)
        if not no_worker:
            stack.enter_context(closing(Supervised("The worker", "worker", "--supervised")))
        if count == 1:
            from vinoteca.server.replica import run_alone  # It imports OpenVINO.

            run_alone(ports, listeners, server, on_start=print_banner)
        else:
            print_banner()
            run_replicas(ports, listeners, server, count)


@click.command(hidden=True)
@click.argument("arguments", type=(str, str, int, int, Path))
def replica(arguments: tuple[str, str, int, int, Path]) -> None:
    """One process of `serve --replicas`. It inherits its other options as variables."""
    cores.follow_quota(replicas=arguments[3])
    open_registry()

    from vinoteca.server.replica import run_sibling

    _exit_on_signals()
    run_sibling(*arguments)


def _exit_on_signals() -> None:
    # uvicorn raises the signal again once it has stopped; this lets the clean-up run.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
