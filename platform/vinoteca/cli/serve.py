"""`vinoteca serve` and `vinoteca worker`."""

import gc
import os
import signal
import socket
import sys
import threading
from contextlib import closing
from typing import Any

import click

from vinoteca import limits
from vinoteca.cli.options import data_dir_option, log_level_option, open_registry, option


@click.command()
@data_dir_option
@option("rest_port", type=click.IntRange(1, 65535), default=8000, help="The HTTP port.")
@option(
    "rest_bind_address",
    default="127.0.0.1",
    help="The address to listen on. On any but loopback, inference needs an API key.",
)
@option("allow_anonymous", is_flag=True, help="Let anyone call models, on any address.")
@option("require_key", is_flag=True, help="Ask for an API key on loopback too.")
@option("example", is_flag=True, help="On a first start, register a small example model.")
@option("server", type=click.Choice(["uvicorn", "daphne"]), default="uvicorn", help="ASGI server.")
@option(
    "max_request_bytes",
    type=click.IntRange(1),
    default=limits.REQUEST_BYTES,
    help="The largest inference request, after decompression.",
)
@option(
    "max_upload_bytes",
    type=click.IntRange(1),
    default=limits.UPLOAD_BYTES,
    help="The largest upload, packed or unpacked.",
)
@log_level_option
def serve(rest_port: int, rest_bind_address: str, example: bool, server: str, **rest: Any) -> None:
    """Start the server, its admin, and a worker."""
    from vinoteca import servers

    if rest["allow_anonymous"] and rest["require_key"]:
        raise click.UsageError("Give either --allow_anonymous or --require_key, not both.")
    # Before anything is stored, so that a refusal cannot swallow the first start's password.
    try:
        listener = servers.listen(rest_bind_address.strip("[]"), rest_port)
    except OSError as error:
        reason = error.strerror.partition(" (while")[0] if error.strerror else error
        raise click.ClickException(
            f"Cannot listen on {rest_bind_address}:{rest_port}: {reason}. Choose another "
            "--rest_port or --rest_bind_address."
        ) from None
    open_registry(**rest)

    from inference.follower import Follower
    from vinoteca import banner, first_start
    from vinoteca.application import build_application
    from vinoteca.supervisor import SupervisedWorker

    # uvicorn raises the signal again once it has stopped; this lets the clean-up below run.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    address, url = listener.getsockname()[0], banner.base_url(listener)
    seeded = first_start.seed(example=example)
    with (
        closing(SupervisedWorker()),
        closing(Follower(servers.replica_name(address, rest_port))) as follower,
    ):
        application = build_application(follower.pool, address)
        banner.greet(url, seeded)
        if example:
            offer = (url, follower.pool)
            threading.Thread(target=banner.offer_example, args=offer, daemon=True).start()
        # By default the collector runs every few requests, and now and then walks all of Django.
        gc.freeze()
        gc.set_threshold(20_000)
        (servers.run_uvicorn if server == "uvicorn" else servers.run_daphne)(application, listener)


@click.command()
@data_dir_option
@log_level_option
@click.option("--supervised", is_flag=True, hidden=True)
def worker(supervised: bool, **rest: Any) -> None:
    """Run a Celery worker that checks and compiles models. `serve` starts one by itself."""
    open_registry(**rest)

    from inference.lifeline import watch_parent
    from inference.tasks import hand_back_jobs
    from vinoteca.celery import app

    def leave() -> None:
        hand_back_jobs()
        os._exit(0)  # Celery's own shutdown takes seconds, to save messages that we can lose.

    if supervised:
        watch_parent(leave)

    # Threads are enough: each job does its work in a child process.
    celery = app.Worker(
        hostname=f"worker-{os.getpid()}@{socket.gethostname()}",
        pool="threads",
        concurrency=2,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    if not supervised:
        click.echo(f"Waiting for jobs from {os.environ['VINOTECA_DATA_DIR']}")
    celery.start()
    sys.exit(celery.exitcode)
