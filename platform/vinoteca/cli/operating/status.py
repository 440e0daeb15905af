"""`vinoteca status`."""

from collections import Counter

import click

from registry.contract.sizes import format_size
from registry.errors import Rejected
from vinoteca.cli import output
from vinoteca.cli.client import Client, Json, Refused, model_route
from vinoteca.cli.completion import name_argument
from vinoteca.cli.models import rollouts
from vinoteca.cli.models.showing import describe
from vinoteca.cli.operating.logs import noun_of
from vinoteca.cli.target import Target, with_target


@click.command()
@name_argument(required=False)
@with_target
def status(target: Target, name: str | None) -> None:
    """Show what runs, what is under way and what is wrong, for all models or for NAME.

    The exit code is 1 if no server or no worker runs, or if a model has a problem.
    """
    client = target.connect()
    models = client.all("models/") if name is None else [client.get(model_route(name))]
    replicas, workers = _live(client, "replicas/"), _live(client, "workers/")
    latest = client.get("jobs/", model=name)["results"]
    jobs = [job for job in latest if job["state"] in ("queued", "running")]
    running = rollouts.running(client, name)
    problems = [f"'{m['name']}': {problem}" for m in models if (problem := _problem(m))]
    if replicas == []:
        problems.insert(0, "No server is running. Start one with `vinoteca serve`.")
    elif workers == []:
        problems.insert(0, "No worker is running, so no upload or change is checked.")
    report = {"replicas": replicas, "workers": workers, "models": models, "jobs": jobs}
    output.result({"ok": not problems, "problems": problems, **report, "rollouts": running})
    if not output.as_json():
        _print_processes(replicas or [], workers or [])
        _print_models(models, alone=name is not None)
        _print_work(jobs, running)
    if problems:
        raise Rejected("\n".join(problems))


def _live(client: Client, route: str) -> list[Json] | None:
    """None for a key that is limited to some models, since it may not see the processes."""
    try:
        return [each for each in client.all(route) if each["status"] == "live"]
    except Refused as error:
        if error.status != 403:
            raise
        return None


def _problem(model: Json) -> str:
    return str(model["error"] or ("It has failed." if model["status"] == "failed" else ""))


def _print_processes(replicas: list[Json], workers: list[Json]) -> None:
    def memory(replica: Json) -> str:
        return " of ".join(format_size(replica[key]) for key in ("memory_used", "memory_budget"))

    rows = [("server", r["name"], ", ".join(r["devices"]), memory(r)) for r in replicas]
    rows += [("worker", w["name"], ", ".join(w["devices"]), "") for w in workers]
    if rows:
        output.table(("PROCESS", "NAME", "DEVICES", "MEMORY"), rows)
        output.say()


def _print_models(models: list[Json], *, alone: bool) -> None:
    """With many models, only those that have had requests get a row."""
    rows = []
    for model in models:
        traffic = model["traffic"]
        if alone or traffic["requests"]:
            p95 = "-" if traffic["p95_ms"] is None else f"{traffic['p95_ms']:g}"
            first = model["name"], model["status"], describe(model["live"])
            rows.append((*first, traffic["requests"], traffic["errors"], p95))
    if rows:
        output.table(("MODEL", "STATUS", "LIVE", "REQUESTS/MIN", "ERRORS", "P95 MS"), rows)
    if not alone:
        counts = Counter(model["status"] for model in models).most_common()
        output.say(f"Models: {', '.join(f'{count} {word}' for word, count in counts) or 'none'}.")


def _print_work(jobs: list[Json], running: list[Json]) -> None:
    rows = [
        (f"{noun_of(job)} {job['id']}", job["model"], job["version"], job["step"] or job["state"])
        for job in jobs
    ]
    rows += [(f"rollout {r['id']}", r["model"], r["version"], rollouts.step_of(r)) for r in running]
    if rows:
        output.say()
        output.table(("UNDER WAY", "MODEL", "VERSION", "STEP"), rows)
