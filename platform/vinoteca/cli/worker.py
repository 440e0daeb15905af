"""`vinoteca worker`."""

import os
import signal
import threading
from pathlib import Path
from typing import Any

import click

from inference.process import cores
from registry.contract import limits
from vinoteca.cli.opening import open_registry
from vinoteca.cli.options import data_dir_option, limit_options, option, process_options


@click.command()
@data_dir_option
@limit_options(*limits.OF_FILES)
@option(
    "heartbeat_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A file to touch at each heartbeat, for a container's health check.",
)
@process_options
@click.option("--supervised", is_flag=True, hidden=True)
def worker(supervised: bool, heartbeat_file: Path | None, **rest: Any) -> None:
    """Run a Celery worker for this machine's devices. `serve` starts one by itself."""
    cores.follow_quota()
    open_registry(**rest)

    from redis import AuthenticationError, ResponseError

    from inference.process.parent_watch import watch_parent
    from inference.tasks import worker
    from registry.routing import queues_of
    from vinoteca.celery import app

    def shut_down() -> None:
        worker.stop()
        os._exit(0)  # Celery's shutdown spends seconds saving messages that we can afford to lose.

    def handle_signals(*_: Any) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: threading.Thread(target=shut_down).start())

    handle_signals()
    if supervised:
        watch_parent(shut_down)
    try:
        app.connection().connect().close()
    except Exception as error:  # An outage may end, but a refused login or database will not.
        if isinstance(error, AuthenticationError | ResponseError):
            raise click.ClickException(f"Redis refuses REDIS_URL: {error}") from None
    worker.find_devices()
    try:
        worker.start(heartbeat_file)
    except OSError as error:
        raise click.ClickException(f"Cannot write --heartbeat_file: {error}") from None
    if not supervised:
        click.echo(f"{worker.name} is waiting for jobs. Its devices: {', '.join(worker.devices)}")

    # A task only passes the job's id to our worker, which has threads of its own.
    celery = app.Worker(
        hostname=worker.name,
        queues=queues_of(worker.name, worker.devices),
        pool="threads",
        concurrency=1,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    celery.install_platform_tweaks = handle_signals  # In place of Celery's own handlers.
    celery.start()
    raise SystemExit(celery.exitcode)
