"""`vinoteca promote --rollout`."""

import time
from contextlib import suppress
from typing import Any

import click

from registry.contract.rollouts import Options
from registry.errors import Rejected
from vinoteca.cli import output
from vinoteca.cli.client import Client, Json, model_route, waiting
from vinoteca.cli.options import all_of

_USUAL = Options()


def parse_percent(text: str) -> float:
    try:
        return float(text.strip().removesuffix("%"))
    except ValueError:
        raise click.BadParameter(f"{text[:40]!r} is not a percentage, such as 10.") from None


def _steps(_context: click.Context, _option: click.Parameter, text: str | None) -> object:
    if text is None:
        return None
    return [str(parse_percent(each)) for each in text.split(",")]  # JSON cannot hold NaN.


def _limit(name: str, kind: type, text: str) -> Any:
    return click.option(f"--{name}", type=kind, help=f"{text} By default {getattr(_USUAL, name)}.")


options = all_of(
    click.option(
        "--steps",
        callback=_steps,
        help=f"A rollout's percentages. By default {','.join(map(str, _USUAL.steps))}.",
    ),
    _limit("step_seconds", float, "The least time in each step."),
    _limit("min_requests", int, "The least requests in each step."),
    _limit("max_error_rate", float, "How far its error rate may be above the live version's."),
    _limit("max_p95_ratio", float, "How many times the live version's p95 it may take."),
    _limit("min_agreement", float, "The share of its answers that must agree with the live one's."),
)


def running(client: Client, name: str | None) -> list[Json]:
    if name is not None:
        client.get(model_route(name))  # A wrong name would otherwise match nothing, or all.
    latest = client.get("rollouts/", model=name)["results"]
    return [each for each in latest if each["state"] == "running"]


def roll_out(client: Client, name: str, version: int, limits: Json, timeout: float | None) -> None:
    """With no timeout, it only starts the rollout."""
    if not (client.is_served() and client.has_worker()):
        raise Rejected("A rollout needs live traffic and a worker. Start `vinoteca serve` first.")
    rollout = client.post("rollouts/", {"model": name, "version": version, **limits})
    started = f"Rolling out version {version} of '{name}' in rollout {rollout['id']}."
    if timeout is None:
        output.say(f"{started} `vinoteca status` shows it, and `vinoteca rollback` stops it.")
        output.result(rollout)
        return
    output.note(f"{started} Ctrl-C stops it, and gives the traffic back.")
    rollout = _follow(client, f"rollouts/{rollout['id']}/", timeout)
    output.result(rollout)
    if rollout["state"] != "promoted":
        raise Rejected(f"The rollout was {rollout['state'].replace('_', ' ')}. {rollout['reason']}")
    waiting.noticed(client)
    output.say(f"Version {version} of '{name}' is live. {rollout['reason']}".strip())


def step_of(rollout: Json) -> str:
    if not rollout["percent"]:
        return "Comparing its answers on copies of live requests"
    return f"Giving it {rollout['percent']:g}% of the requests"


def _follow(client: Client, route: str, timeout: float) -> Json:
    deadline = time.monotonic() + timeout
    try:
        with output.Steps() as steps:
            for rollout in waiting.poll(client, route, 0.5):
                if rollout["state"] != "running":
                    return rollout
                if time.monotonic() > deadline:
                    break
                own = rollout["figures"][-1]["own"]["requests"]
                seen = own if rollout["percent"] else rollout["compared"]
                steps.show(step_of(rollout), min(seen / max(rollout["min_requests"], 1), 1))
    except KeyboardInterrupt:
        with suppress(Rejected):
            client.post(f"{route}stop/")
        raise
    output.note(f"It has not ended after {timeout:g} s. Does the model get enough requests?")
    with suppress(Rejected):  # It may have ended just now.
        client.post(f"{route}stop/")
    return client.get(route)
