"""`vinoteca optimize`."""

from typing import Any

import click

from registry.contract.optimizations import Limits
from registry.errors import BadSetting, Rejected
from vinoteca.cli.following import follow
from vinoteca.cli.opening import connect, refusals
from vinoteca.cli.options import registry_options


@click.command()
@click.argument("name")
@click.option("--test_set", default="", help="Its name. By default, the captured requests.")
@click.option("--version", type=click.IntRange(1), help="By default, the live one.")
@click.option(
    "--max_drop", default=Limits().max_drop, help="The share of agreement or accuracy to give up."
)
@click.option("--min_speedup", default=Limits().min_speedup, help="The least gain worth a version.")
@registry_options
def optimize(
    name: str, data_dir: str, url: str | None, api_key: str | None, **options: Any
) -> None:
    """Have a worker make a faster version of the model NAME, with a lower precision.

    The new version takes no traffic until you release it. If no variant is both faster and within
    --max_drop, nothing is added, and the exit code is 1.
    """
    with refusals():
        registry = connect(url, api_key, data_dir)
        try:
            given = {key: value for key, value in options.items() if value is not None}
            number = registry.optimize(name, **given)["id"]
        except BadSetting as error:
            raise Rejected(f"{error.field}: {error}") from None
        click.echo(f"Optimizing '{name}' in job {number}. Ctrl-C stops it.", err=True)
        step = ""
        with follow(number, registry.optimization, registry.stop_job) as states:
            for found in states:
                if found["step"] not in ("", step):
                    click.echo(step := found["step"], err=True)
        if not found["version"]:
            raise Rejected(found["summary"])
        click.echo(found["summary"])
        click.echo(f"It is version {found['version']} of '{name}', and is not live.")
