"""Starts a job that only a worker can run."""

from registry.errors import Rejected
from vinoteca.cli.client import Client, Json, model_route


def start(client: Client, route: str, name: str, options: Json) -> int:
    """Returns the job's id."""
    if not client.has_worker():
        client.get(model_route(name))  # A wrong name is the more useful thing to report.
        raise Rejected("No worker is running. Start `vinoteca serve` or `vinoteca worker`.")
    given = {key: value for key, value in options.items() if value is not None}
    return int(client.post(route, given | {"model": name})["id"])
