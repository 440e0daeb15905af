"""Follows a new version until it serves, showing what is being done to it."""

import time
from collections.abc import Collection

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from registry.errors import Rejected, Unreachable
from vinoteca.cli.interface import Json, Registry

_STEP_LABELS = {"checking": "Checking the model", "loading": "Loading it into the server"}


def follow(
    registry: Registry, name: str, number: int, statuses: Collection[str], timeout: float
) -> Json:
    """Returns the version once it serves, or once its status is no longer in `statuses`."""
    console, deadline, shown = Console(stderr=True), time.monotonic() + timeout, ""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        while True:
            try:
                version = registry.version(name, number)
            except Unreachable as error:  # The server may be restarting.
                obstacle = str(error)
            else:
                if version["serving"] or version["status"] not in statuses:
                    return version
                obstacle = f"It is still {version['status']}. Is a worker running?"
                step = _STEP_LABELS.get(version["status"]) or version["detail"]
                done = version["progress"]
                if step != shown:
                    for task in bar.task_ids:
                        bar.remove_task(task)
                    bar.add_task(shown := step, total=None if done is None else 1)
                    if not console.is_terminal and version["status"] == "importing":
                        console.print(step, markup=False, highlight=False)
                bar.update(bar.task_ids[0], completed=done)
            if time.monotonic() > deadline:
                raise Rejected(f"Version {number} does not serve after {timeout:g} s. {obstacle}")
            time.sleep(0.25)


def await_serving(registry: Registry, name: str, number: int, timeout: float) -> str:
    version = follow(registry, name, number, ("importing", *_STEP_LABELS), timeout)
    if not version["serving"]:
        raise Rejected(version["detail"])
    return f"It is serving. {version['warning']}".strip()
