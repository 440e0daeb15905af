"""`vinoteca optimize`."""

from typing import Any

import click

from registry.contract.optimizations import Limits
from registry.errors import Rejected
from vinoteca.cli import output
from vinoteca.cli.client import waiting
from vinoteca.cli.completion import name_argument
from vinoteca.cli.quality.starting import start
from vinoteca.cli.target import Target, with_target


@click.command()
@name_argument()
@click.option("--test_set", default="", help="Its name. By default, the captured requests.")
@click.option("--version", type=click.IntRange(1), help="By default, the live one.")
@click.option(
    "--max_drop", default=Limits().max_drop, help="The share of agreement or accuracy to give up."
)
@click.option("--min_speedup", default=Limits().min_speedup, help="The least gain worth a version.")
@with_target
def optimize(target: Target, name: str, **options: Any) -> None:
    """Have a worker make a faster version of the model NAME, with a lower precision.

    The new version takes no traffic until you release it. If no variant is both faster and within
    --max_drop, nothing is added, and the exit code is 1.
    """
    client = target.connect()
    number = start(client, "optimizations/", name, options)
    output.note(f"Optimizing '{name}' in job {number}. Ctrl-C stops it.")
    routes = f"optimizations/{number}/", f"jobs/{number}/stop/"
    with waiting.job(client, *routes) as states, output.Steps() as steps:
        for found in states:
            steps.show(found["step"])
    output.result(found)
    if not found["version"]:
        raise Rejected(found["summary"])
    output.say(found["summary"])
    output.say(f"It is version {found['version']} of '{name}', and is not live.")
