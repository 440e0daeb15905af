"""Waits for versions and jobs, and shows what is being done meanwhile."""

import math
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from registry.errors import Rejected, Unreachable
from vinoteca.cli import output
from vinoteca.cli.client.messages import Json, Refused, model_route

if TYPE_CHECKING:
    from vinoteca.cli.client.api import Client

STEP_LABELS = {
    "importing": "Importing the model",
    "checking": "Checking the model",
    "loading": "Loading it into the server",
    "reloading": "Loading it into the server",
}
_RETRY_SECONDS = 60  # How long to retry an unreachable server, which may only be restarting.


def poll(client: "Client", route: str, pause: float = 0.25, **query: object) -> Iterator[Json]:
    """Reads the route again and again."""
    heard_at = time.monotonic()
    while True:
        try:
            found = client.get(route, **query)
        except Unreachable:
            if time.monotonic() - heard_at > _RETRY_SECONDS:
                raise
        else:
            yield found
            heard_at = time.monotonic()
        time.sleep(pause)


def leaves(
    client: "Client", name: str, number: int, statuses: Collection[str], timeout: float
) -> Json:
    """Returns the version once it serves, or once its status is no longer in `statuses`."""
    deadline = time.monotonic() + timeout
    with output.Steps() as steps:
        while True:
            try:
                version = client.get(model_route(name, "versions", number))
            except Unreachable as error:  # The server may be restarting.
                obstacle = str(error)
            else:
                if version["serving"] or (status := version["status"]) not in statuses:
                    return version
                obstacle = f"It is still {status}. Is a worker running?"
                step = version["detail"] if status == "importing" else STEP_LABELS[status]
                steps.show(step, version["progress"], log=status == "importing")
            if time.monotonic() > deadline:
                raise Rejected(f"Version {number} does not serve after {timeout:g} s. {obstacle}")
            time.sleep(0.25)


def checked(client: "Client", name: str, number: int, timeout: float = math.inf) -> Json:
    """Returns the version once it has passed its check, and any gate has admitted or held it."""
    with client.running_jobs(name):
        version = leaves(client, name, number, ("importing", "checking"), timeout)
    if version["state"] != "ready":
        raise Rejected(version["detail"] or version["error"])
    return version


def serving(client: "Client", name: str, number: int, timeout: float) -> Json:
    version = leaves(client, name, number, ("importing", "checking", "loading"), timeout)
    if not version["serving"]:
        raise Rejected(version["detail"])
    return version


def noticed(client: "Client", timeout: float = 60) -> None:
    """Returns once every live replica has read the changes that were made before this call."""
    deadline, latest = time.monotonic() + timeout, None
    try:
        for revision in poll(client, "revision/", 0.1):
            if latest is None:
                latest = revision["latest"]
            if revision["followed"] is None or revision["followed"] >= latest:
                return
            if time.monotonic() > deadline:
                raise Rejected(
                    f"The change is saved, but a replica has not read it after {timeout:g} s. "
                    "In /api/replicas/, it has a revision_lag."
                )
    except Refused as error:
        if error.status != 404:
            raise
        time.sleep(0.5)  # Release 0.1.0 lacks the route. It reads changes five times a second.


def settled(client: "Client", name: str, timeout: float) -> Json:
    """Returns the model once nothing is being checked or loaded for it."""
    deadline = time.monotonic() + timeout
    noticed(client, timeout)
    with client.running_jobs(name), output.Steps() as steps:
        was_busy = client.has_hidden_jobs(name)  # Read first, so that the model shows the outcome.
        for model in poll(client, model_route(name)):
            status = "checking" if was_busy and model["status"] != "importing" else model["status"]
            if status not in STEP_LABELS:
                break
            if time.monotonic() > deadline:
                raise Rejected(
                    f"'{name}' is still {status} after {timeout:g} s. Is a worker running?"
                )
            steps.show(STEP_LABELS[status], log=False)
            was_busy = client.has_hidden_jobs(name)
    return model


@contextmanager
def job(
    client: "Client", route: str, stop: str, timeout: float = math.inf
) -> Iterator[Iterator[Json]]:
    """Gives a job's state until it ends, and raises `Rejected` if it fails. If the command is
    interrupted, it posts to the route `stop`."""
    try:
        yield _states(client, route, timeout)
    except KeyboardInterrupt:
        with suppress(Rejected):
            client.post(stop)
        raise


def _states(client: "Client", route: str, timeout: float) -> Iterator[Json]:
    deadline = time.monotonic() + timeout
    for found in poll(client, route, 0.5):
        yield found
        if found["state"] == "succeeded":
            return
        if found["state"] not in ("queued", "running"):
            raise Rejected(found["error"])
        if time.monotonic() > deadline:
            raise Rejected(f"Its job is still {found['state']} after {timeout:g} s, and goes on.")
