"""`vinoteca tune`."""

import json
from typing import Any

import click

from registry.errors import BadSetting, Rejected
from registry.tuning.records import GOALS, LATENCY, TOKENS
from vinoteca.cli.following import follow
from vinoteca.cli.interface import Json, Registry
from vinoteca.cli.opening import connect, refusals
from vinoteca.cli.options import registry_options


def _shape(context: click.Context, option: click.Parameter, text: str | None) -> object:
    try:
        return json.loads(text) if text and text.lstrip().startswith("{") else text
    except ValueError as error:
        raise click.BadParameter(f"It is not JSON: {error}") from None


@click.command()
@click.argument("name")
@click.option("--goal", type=click.Choice(GOALS), default=LATENCY, help="What to improve.")
@click.option("--p99_ms", type=float, help="For throughput: the limit on p99 latency.")
@click.option("--clients", type=int, help="Concurrent clients. By default 1, or up to 64.")
@click.option("--budget_seconds", type=int, help="By default 180, or 600 for generation.")
@click.option("--shape", callback=_shape, help='As (1,3,224,224), or {"name": "(1,128)"}.')
@click.option("--tokens", type=int, help=f"Tokens in each text or prompt. By default {TOKENS}.")
@click.option("--apply", is_flag=True, help="Give the model the winner's settings.")
@registry_options
def tune(
    name: str, apply: bool, data_dir: str, url: str | None, api_key: str | None, **options: Any
) -> None:
    """Have a worker look for faster settings for the model NAME.

    It takes all of that worker's cores, so choose a quiet time.
    """
    with refusals():
        registry = connect(url, api_key, data_dir)
        try:
            number = registry.tune(name, **options)["id"]
        except BadSetting as error:
            raise Rejected(f"{error.field}: {error}") from None
        click.echo(f"Tuning '{name}' in job {number}. Ctrl-C stops it.", err=True)
        tuning = _follow(registry, number)
        click.echo(f"\n{tuning['summary']}")
        if not tuning["winner"]:
            return
        click.echo(f"Its settings: {json.dumps(tuning['winner'])}")
        if apply:
            registry.apply_tuning(number)
            click.echo("They are saved, and serve once they have passed their check.")
        elif keys := tuning["for_config_file"]:
            click.echo(f"Set in the config file: {json.dumps(keys)}")
            if keys != tuning["winner"]:
                click.echo("Then press Apply on the model's Tune page, for the rest.")
        else:
            click.echo("To take them, press Apply on the model's Tune page, or run with --apply.")


def _follow(registry: Registry, number: int) -> Json:
    """Prints each trial as it ends."""
    shown = 0
    click.echo(_line("TRIAL", "CLIENTS", "REQUESTS/S", "P50 MS", "P99 MS", "SETTINGS"))
    with follow(number, registry.tuning, registry.stop_tuning) as states:
        for tuning in states:
            for place, trial in enumerate(tuning["trials"][shown:], shown + 1):
                click.echo(_row(place, trial))
            shown = len(tuning["trials"])
    return tuning


def _row(place: int, trial: Json) -> str:
    label = "repeat" if trial["recheck"] else str(place)
    if not (best := trial["best"]):
        return _line(label, *"----", f"{trial['description']}. {trial['error']}")
    keys = ("clients", "requests_per_second", "p50_ms", "p99_ms")
    return _line(label, *(f"{best[key]:,g}" for key in keys), trial["description"])


def _line(label: str, *cells: str) -> str:
    return f"{label:<6}{''.join(f'{cell:>11}' for cell in cells[:-1])}  {cells[-1]}"
