"""`vinoteca show`."""

import json
import textwrap

import click

from registry.contract import releases
from registry.contract.sizes import format_size
from registry.errors import Rejected
from vinoteca.cli import output
from vinoteca.cli.client import Json, model_route
from vinoteca.cli.completion import name_argument, version_argument
from vinoteca.cli.models.listing import print_versions
from vinoteca.cli.models.settings import DEFAULTS
from vinoteca.cli.target import Target, with_target

_VERSIONS_SHOWN = 20


@click.command()
@name_argument()
@version_argument(required=False)
@click.option("--settings", is_flag=True, help="Show every setting, also those at their default.")
@with_target
def show(target: Target, name: str, version: int | None, settings: bool) -> None:
    """Show the model NAME with its settings and versions, or one VERSION of it."""
    client = target.connect()
    if version:
        if settings:
            raise click.UsageError("Settings belong to the model, so leave out the version.")
        output.result(found := client.get(model_route(name, "versions", version)))
        _print_version(found)
        return
    model = client.get(model_route(name))
    versions = client.all(model_route(name, "versions"))
    if versions and "tags" not in versions[0]:
        raise Rejected("The server is of an earlier release than this command. Upgrade it.")
    output.result(model | {"versions": versions})
    _print_model(model, every_setting=settings)
    if not versions:
        return
    live = main_version(model["live"]) or versions[0]["version"]
    for each in versions:
        if each["version"] == live:
            _print_version(each)
    if not output.as_json():
        print_versions(versions[:_VERSIONS_SHOWN])
        if more := len(versions[_VERSIONS_SHOWN:]):
            output.say(f"And {more} more, which --json lists.")


def main_version(weights: Json) -> int:
    """The version with the largest share, or 0."""
    return int(max(weights, key=weights.__getitem__, default=0))


def describe(weights: Json) -> str:
    return releases.describe(releases.read(weights))


def _print_model(model: Json, *, every_setting: bool) -> None:
    traffic = model["traffic"]
    latency = f", p95 {traffic['p95_ms']:g} ms" if traffic["p95_ms"] is not None else ""
    counts = f"{traffic['requests']:,} requests, {traffic['errors']:,} errors{latency}"
    facts = {
        "name": model["name"],
        "status": model["status"],
        "problem": model["error"],
        "live": describe(model["live"]),
        "rollback to": model["rollback_to"] and describe(model["rollback_to"]),
        "last minute": traffic["requests"] and counts,
        "config file": model["base_path"],
    }
    _section("Model", _given(facts))
    _section("Aliases", {alias: describe(weights) for alias, weights in model["aliases"].items()})
    settings = {
        key: value if isinstance(value, str) else json.dumps(value)
        for key, value in sorted(model.items())
        if key in DEFAULTS and (every_setting or value != DEFAULTS[key])
    }
    _section("Settings", settings)


def _print_version(version: Json) -> None:
    count, signature = len(version["files"]), version["signature"] or {}
    files = (
        f"{version['format']}, {format_size(version['size'])} in {count} file{'s' * (count != 1)}"
    )
    facts = {
        "status": version["status"],
        "detail": version["detail"] or version["error"],
        "warning": version["warning"],
        "breaks": "\n".join(version["breaks"]),
        "kind": version["kind"],
        "task": version["task"],
        "context length": version["context_length"],
        "runs on": ", ".join(version["devices"]),
        "runtime": version["runtime"],
        "memory": version["memory"] and format_size(version["memory"]),
        "files": count and files,
        "checksum": version["checksum"],
        "source": version["source"],
        "revision": version["revision"],
        "licence": version.get("license"),
        "optimized from": version.get("optimized_from"),
        "added": f"{output.age(version['created_at'])} ago, by {version['created_by']}",
        "notes": version.get("notes"),
    }
    _section(f"Version {version['version']}", _given(facts))
    for side in ("inputs", "outputs"):
        _section(side.capitalize(), {t["name"]: _tensor(t) for t in signature.get(side, ())})
    _section("Tags", version.get("tags", {}))
    _section("Metrics", version.get("metrics", {}))


def _tensor(tensor: Json) -> str:
    shape = "of any shape" if tensor["shape"] is None else json.dumps(tensor["shape"])
    return f"{tensor['datatype']} {shape}"


def _given(facts: Json) -> Json:
    return {name: value for name, value in facts.items() if value}


def _section(title: str, facts: Json) -> None:
    if not facts or output.as_json():
        return
    width = max(14, *map(len, facts))
    output.say(title)
    for name, value in facts.items():
        text = textwrap.indent(str(value), " " * (width + 4)).lstrip()
        output.say(f"  {name:<{width}}  {text}".rstrip())
    output.say()
