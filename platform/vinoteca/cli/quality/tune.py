"""`vinoteca tune`."""

import json
from typing import Any

import click

from registry.tuning.records import GOALS, LATENCY, TOKENS
from vinoteca.cli import output
from vinoteca.cli.client import Client, Json, waiting
from vinoteca.cli.completion import name_argument
from vinoteca.cli.quality.starting import start
from vinoteca.cli.target import Target, with_target


def _shape(context: click.Context, option: click.Parameter, text: str | None) -> object:
    try:
        return json.loads(text) if text and text.lstrip().startswith("{") else text
    except ValueError as error:
        raise click.BadParameter(f"It is not JSON: {error}") from None


@click.command()
@name_argument()
@click.option("--goal", type=click.Choice(GOALS), default=LATENCY, help="What to improve.")
@click.option("--p99_ms", type=float, help="For throughput: the limit on p99 latency.")
@click.option("--clients", type=int, help="Concurrent clients. By default 1, or up to 64.")
@click.option("--budget_seconds", type=int, help="By default 180, or 600 for generation.")
@click.option("--shape", callback=_shape, help='As (1,3,224,224), or {"name": "(1,128)"}.')
@click.option("--tokens", type=int, help=f"Tokens in each text or prompt. By default {TOKENS}.")
@click.option("--apply", is_flag=True, help="Give the model the winner's settings.")
@with_target
def tune(target: Target, name: str, apply: bool, **options: Any) -> None:
    """Have a worker look for faster settings for the model NAME.

    It takes all of that worker's cores, so choose a quiet time.
    """
    client = target.connect(url_wins=True)
    number = start(client, "tunings/", name, options)
    output.note(f"Tuning '{name}' in job {number}. Ctrl-C stops it.")
    tuning = _follow(client, number)
    output.say(f"\n{tuning['summary']}")
    if tuning["winner"]:
        output.say(f"Its settings: {json.dumps(tuning['winner'])}")
        if apply:
            tuning = client.post(f"tunings/{number}/apply/")
            output.say("They are saved, and serve once they have passed their check.")
        else:
            output.say(how_to_apply(tuning))
    output.result(tuning)


def how_to_apply(tuning: Json) -> str:
    if not (keys := tuning["for_config_file"]):
        return "To take them, press Apply on the model's Tune page, or run with --apply."
    text = f"Set in the config file: {json.dumps(keys)}"
    if keys != tuning["winner"]:
        text += "\nThen press Apply on the model's Tune page, for the rest."
    return text


def _follow(client: Client, number: int) -> Json:
    """Prints each trial as it ends."""
    shown = 0
    output.say(_line("TRIAL", "CLIENTS", "REQUESTS/S", "P50 MS", "P99 MS", "SETTINGS"))
    with waiting.job(client, f"tunings/{number}/", f"tunings/{number}/stop/") as states:
        for tuning in states:
            for place, trial in enumerate(tuning["trials"][shown:], shown + 1):
                output.say(_row(place, trial))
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
