"""`vinoteca logs`."""

import textwrap
from collections.abc import Callable
from datetime import datetime

import click

from registry.job_types import JOB_TYPES
from vinoteca.cli import output
from vinoteca.cli.client import Json, model_route, waiting
from vinoteca.cli.completion import name_argument, version_argument
from vinoteca.cli.target import Target, with_target

_FOLLOWED = 100  # The entries that are read at a time while following.

# Prints an entry. It also gets the entry as it was last printed, if it was.
Printer = Callable[[Json, Json | None], None]


@click.command()
@name_argument(required=False)
@version_argument(required=False)
@click.option("--requests", is_flag=True, help="Show the request log, and not the jobs.")
@click.option("--failed", is_flag=True, help="With --requests: only those that failed.")
@click.option("--tail", "-n", type=click.IntRange(1, 1000), default=10, help="How many entries.")
@click.option("--follow", "-f", is_flag=True, help="Go on printing until Ctrl-C.")
@with_target
def logs(
    target: Target,
    name: str | None,
    version: int | None,
    requests: bool,
    failed: bool,
    tail: int,
    follow: bool,
) -> None:
    """Show the logs of the latest checks, imports and other jobs, or the latest requests."""
    if failed and not requests:
        raise click.UsageError("--failed needs --requests.")
    client = target.connect()
    if name is not None:  # So that a wrong name is an error, and not an empty log.
        client.get(model_route(name, *(("versions", version) if version else ())))
    route, printer = ("requests/", _print_request) if requests else ("jobs/", _print_job)
    query = {"model": name, "version": version, "failed": failed or None}
    if not follow:
        entries = client.get(route, limit=tail, **query)["results"][::-1]
        output.result(entries)
        for entry in () if output.as_json() else entries:
            printer(entry, None)
        if not entries:
            output.note(f"There are no {route[:-1]} to show.")
        return
    known: dict[int, Json] | None = None
    for page in waiting.poll(client, route, 1, limit=max(tail, _FOLLOWED), **query):
        entries = page["results"][: tail if known is None else None]
        if known and page["next"] and not any(entry["id"] in known for entry in entries):
            output.note("Some entries were skipped, since they come faster than they are read.")
        for entry in reversed(entries):
            if entry != (before := (known or {}).get(entry["id"])):
                if output.as_json():
                    output.result(entry)
                else:
                    printer(entry, before)
        known = {entry["id"]: entry for entry in page["results"]}


def noun_of(job: Json) -> str:
    return JOB_TYPES[job["kind"]].noun if job["kind"] in JOB_TYPES else str(job["kind"])


def _print_job(job: Json, before: Json | None) -> None:
    log = job["log"].removeprefix(before["log"]) if before else job["log"]
    if not before or (job["state"], job["step"]) != (before["state"], before["step"]) or log:
        at = _time(job["finished_at"] or job["started_at"] or job["created_at"])
        subject = f"{noun_of(job)} {job['id']} of {job['model']} v{job['version']}"
        output.say(f"{at}  {subject}: {job['step'] or job['state']}")
    for text in (log, job["error"] if not (before and before["error"]) else ""):
        if text.strip():
            output.say(textwrap.indent(text.strip("\r\n"), "    "))


def _print_request(entry: Json, before: Json | None) -> None:
    if before:
        return
    model = f"{entry['model']} v{entry['version']}" if entry["version"] else entry["model"]
    cells = _time(entry["at"]), entry["status"], f"{entry['latency_ms']:.1f} ms", model
    rest = entry["route"], entry["request_id"], entry["error"] or ""
    output.say("  ".join(" ".join(str(cell).split()) for cell in (*cells, *rest)).rstrip())


def _time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment):%Y-%m-%dT%H:%M:%SZ}"
