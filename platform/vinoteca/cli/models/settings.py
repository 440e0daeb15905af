"""`vinoteca set`."""

import difflib
import json
from typing import Any

import click
import msgspec

from registry.contract import serving
from registry.errors import Rejected
from vinoteca.cli import output
from vinoteca.cli.client import Client, Json, model_route, waiting
from vinoteca.cli.completion import name_argument
from vinoteca.cli.options import wait_options
from vinoteca.cli.target import Target, with_target
from vinoteca.registry_file.format import settings

DEFAULTS: Json = settings.DEFAULTS | {"gate": None}
_OBJECTS = ("gate", "model_version_policy", "plugin_config", "shape", "layout")


def _keys(_context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
    return [f"{key}=" for key in sorted(DEFAULTS) if key.startswith(start)]


@click.command("set")
@name_argument()
@click.argument("pairs", metavar="KEY=VALUE...", nargs=-1, required=True, shell_complete=_keys)
@wait_options
@with_target
def set_settings(
    target: Target, name: str, pairs: tuple[str, ...], no_wait: bool, timeout: float
) -> None:
    """Change settings of the model NAME, and wait until they have passed their check.

    KEY= restores the default. An object is JSON, or KEY.PART=VALUE changes one part of it, as in
    gate.min_accuracy=0.9. `vinoteca show NAME --settings` lists the keys.
    """
    client = target.connect()
    before = client.get(model_route(name))
    changes = parse_settings(pairs, before)
    model = client.patch(model_route(name), changes)
    for key in changes:
        verb = "is already" if model[key] == before[key] else "is now"
        output.say(f"{key} {verb} {json.dumps(model[key], ensure_ascii=False)}.")
    if no_wait:
        output.result(model)
        return
    output.result(model := waiting.settled(client, name, timeout))
    # A problem that the model had before is no fault of a setting that needs no check.
    if changes.keys() & {*serving.FIELDS, "enabled", "model_version_policy"}:
        _require_working(client, model)


def parse_settings(pairs: tuple[str, ...], model: Json) -> Json:
    """The API converts a text to a number or a boolean, so only objects are parsed here."""
    changes: Json = {}
    for pair in pairs:
        path, equals, text = pair.partition("=")
        if not equals:
            raise click.UsageError(f"{pair[:60]!r} is not KEY=VALUE, as in max_batch_size=16.")
        key, dot, part = path.strip().partition(".")
        key = _known(key.lower().replace("-", "_"))
        if dot:
            changes[key] = _with_part(key, changes.get(key, model[key]), part, text)
        elif not text:
            changes[key] = DEFAULTS[key]
        elif not isinstance(DEFAULTS[key], str) and text.lstrip().startswith(("{", "[", "null")):
            changes[key] = _json(key, text)
        else:
            changes[key] = text
    return changes


def _known(key: str) -> str:
    if key in DEFAULTS:
        return key
    close = difflib.get_close_matches(key[:100], DEFAULTS, n=1)
    hint = f"Did you mean {close[0]}?" if close else "`vinoteca show NAME --settings` lists them."
    raise click.UsageError(f"There is no setting {key[:60]!r}. {hint}")


def _with_part(key: str, whole: Any, part: str, text: str) -> Json | None:
    if key not in _OBJECTS:
        raise click.UsageError(f"{key} has no parts. Write {key}=VALUE.")
    parts = dict(whole) if isinstance(whole, dict) else {}
    if not text:
        parts.pop(part, None)
        return parts or DEFAULTS[key]
    try:
        parts[part] = text if part == "test_set" else _json(key, text)  # It may be named 2024.
    except click.UsageError:
        parts[part] = text
    return parts


def _json(key: str, text: str) -> Any:
    try:
        return msgspec.json.decode(text.encode(errors="replace"))
    except (msgspec.DecodeError, RecursionError) as error:
        raise click.UsageError(f"{key}: {error}. In a shell, put JSON in single quotes.") from None


def _require_working(client: Client, model: Json) -> None:
    if not model["enabled"]:
        return
    versions = client.all(model_route(model["name"], "versions"))
    used = {*map(int, model["live"]), *model["serving"]}
    used |= {int(number) for weights in model["aliases"].values() for number in weights}
    for each in [each for each in versions if each["version"] in used] or versions[:1]:
        # A version that serves has a `detail` only if it serves with its earlier settings.
        unloadable = each["status"] in ("failed", "serving", "standby") and each["detail"]
        if reason := each["error"] or unloadable:
            kept = " It keeps its last good settings." if each["error"] and each["settings"] else ""
            raise Rejected(
                f"The settings are saved, but version {each['version']} fails with them. "
                f"{reason}{kept}"
            )
