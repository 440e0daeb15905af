"""`vinoteca promote` and `vinoteca rollback`."""

import math
from typing import Any

import click
from click.core import ParameterSource

from registry.contract import releases
from registry.contract.releases import DEFAULT
from registry.errors import Rejected
from vinoteca.cli import output
from vinoteca.cli.client import Client, Json, Refused, model_route, waiting
from vinoteca.cli.completion import name_argument, version_argument
from vinoteca.cli.models import rollouts
from vinoteca.cli.models.showing import describe
from vinoteca.cli.options import wait_options
from vinoteca.cli.target import Target, with_target


def _percent(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if not 0.01 <= (percent := rollouts.parse_percent(text)) <= 99.99:
        raise click.BadParameter("Give a percentage above 0 and below 100.")
    return percent


@click.command()
@name_argument()
@version_argument()
@click.option("--alias", default=DEFAULT, help="The alias to move. `default` is what is live.")
@click.option(
    "--canary", metavar="PERCENT", callback=_percent, help="Give it only this share of requests."
)
@click.option("--reason", default="", help="Why a version that its gate holds may go live.")
@click.option("--rollout", is_flag=True, help="Promote it in steps, and roll back if it is worse.")
@rollouts.options
@wait_options
@with_target
def promote(
    target: Target,
    name: str,
    version: int,
    alias: str,
    canary: float | None,
    reason: str,
    rollout: bool,
    no_wait: bool,
    timeout: float,
    **options: Any,
) -> None:
    """Make VERSION of the model NAME answer its requests, and wait until it does.

    A rollout waits for traffic, so it has no time limit unless you give --timeout. Its exit code
    is 1 unless the version ends up live.
    """
    limits = {key: value for key, value in options.items() if value is not None}
    if limits and not rollout:
        raise click.UsageError(f"--{min(limits)} needs --rollout.")
    if rollout and (canary or reason or alias != DEFAULT):
        raise click.UsageError("--rollout cannot be used with --canary, --alias or --reason.")
    route, client = alias_route(name, alias), target.connect()
    waiting.checked(client, name, version, timeout)
    if rollout:
        source = click.get_current_context().get_parameter_source("timeout")
        seconds = math.inf if source is ParameterSource.DEFAULT else timeout
        rollouts.roll_out(client, name, version, limits, None if no_wait else seconds)
        return
    weights = {str(version): 100}
    if canary:
        model = client.get(model_route(name))
        weights = with_canary(model["aliases"].get(alias) or model["live"], version, canary)
    try:
        moved = client.put(route, {"versions": weights, "reason": reason})
    except Refused as error:
        if "reason" in error.fields and not reason:
            error.args = (error.fields["reason"].replace("a reason", "--reason"),)
        raise
    _finish(target, client, name, moved, None if no_wait else timeout)


@click.command()
@name_argument()
@wait_options
@with_target
def rollback(target: Target, name: str, no_wait: bool, timeout: float) -> None:
    """Make the model NAME answer with what was live before. A running rollout is stopped."""
    client = target.connect()
    # While a rollout only shadows, a rollback would leave the good version for an older one.
    if running := rollouts.running(client, name):
        client.post(f"rollouts/{running[0]['id']}/stop/")
        output.say(f"Stopped the rollout of version {running[0]['version']}.")
        moved = {"alias": DEFAULT, "versions": client.get(model_route(name))["live"]}
    else:
        moved = client.post(model_route(name, "rollback"))
    _finish(target, client, name, moved, None if no_wait else timeout)


def alias_route(name: str, alias: str) -> str:
    try:
        releases.check_name(alias)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--alias") from None
    return model_route(name, "aliases", alias)


def with_canary(current: Json, version: int, percent: float) -> dict[str, int]:
    """The other versions share the rest, in their present proportions."""
    others = {number: weight for number, weight in current.items() if number != str(version)}
    if not others:
        raise Rejected(
            f"There is no other live version for version {version} to share with. Promote or roll "
            "back to one first. With require_promotion=true, uploads do not go live by themselves."
        )
    scale = 1 if len(others) == 1 and percent.is_integer() else 100  # Weights are whole numbers.
    rest = (100 - percent) * scale / sum(others.values())
    shares = {number: max(round(weight * rest), 1) for number, weight in others.items()}
    return shares | {str(version): round(percent * scale)}


def _finish(target: Target, client: Client, name: str, moved: Json, timeout: float | None) -> None:
    subject = "The live version" if moved["alias"] == DEFAULT else f"The alias '{moved['alias']}'"
    output.say(f"{subject} of '{name}' is now {describe(moved['versions'])}.")
    if timeout is not None:
        waiting.settled(client, name, timeout)
        if target.is_served(client):
            for number in moved["versions"]:
                waiting.serving(client, name, int(number), timeout)
            output.say("It is serving.")
    output.result({"model": name} | moved)
