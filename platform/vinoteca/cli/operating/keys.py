"""`vinoteca keys`. The API takes a login for these routes, so they work only on a data folder."""

from datetime import UTC, datetime, timedelta

import click

from registry.contract import scopes
from registry.errors import Rejected
from vinoteca.cli import output
from vinoteca.cli.client import Client, Json, waiting
from vinoteca.cli.completion import from_registry, model_names
from vinoteca.cli.target import Target, with_target


@click.group()
def keys() -> None:
    """List, create and revoke API keys, on the server's own machine."""


@keys.command("list")
@with_target
def list_keys(target: Target) -> None:
    """Show the keys, without their secrets."""
    output.result(found := _connect(target).all("keys/"))
    if found:
        headings = "ID", "NAME", "STARTS WITH", "SCOPES", "MODELS", "EXPIRES", "LAST USED"
        output.table(headings, map(_row, found))
    else:
        output.note("No keys yet. Create one with `vinoteca keys create NAME --scope infer`.")


@keys.command()
@click.argument("name")
@click.option(
    "--scope",
    "chosen",
    type=click.Choice(scopes.ALL, case_sensitive=False),
    multiple=True,
    required=True,
    help="What the key may do. May be repeated.",
)
@click.option(
    "--model",
    "models",
    multiple=True,
    shell_complete=model_names,
    help="Limit the key to this model. May be repeated.",
)
@click.option("--expires_days", type=click.IntRange(1, 36_500), help="By default, never.")
@click.option("--requests_per_minute", type=int, default=0, help="0 means no limit.")
@with_target
def create(
    target: Target,
    name: str,
    chosen: tuple[str, ...],
    models: tuple[str, ...],
    expires_days: int | None,
    requests_per_minute: int,
) -> None:
    """Create a key, and print only its secret to stdout. It cannot be shown again."""
    body: Json = {"name": name, "scopes": chosen, "models": models}
    body["requests_per_minute"] = requests_per_minute
    if expires_days:
        body["expires_at"] = (datetime.now(UTC) + timedelta(expires_days)).isoformat()
    client = _connect(target)
    if any(each["name"] == name for each in client.all("keys/")):
        output.note(f"Another key is named '{name}' too, and stays valid until you revoke it.")
    key = client.post("keys/", body)
    output.note(f"Created the key '{name}'. It is shown only now. {key['warning']}".strip())
    output.result(key)
    if not output.as_json():
        output.say(key["key"])
    waiting.noticed(client)  # Last, so that no failure here loses the secret.


@keys.command()
@click.argument(
    "key", shell_complete=from_registry(lambda client, _: [k["name"] for k in client.all("keys/")])
)
@output.yes_option
@with_target
def revoke(target: Target, key: str, yes: bool) -> None:
    """Revoke the key that has this name or id."""
    client = _connect(target)
    matches = [
        k for k in client.all("keys/") if key in (k["name"], str(k["id"]), k["prefix"] or None)
    ]
    if not matches:
        raise Rejected("No key has that name or id. `vinoteca keys list` shows them.")
    if len(matches) > 1:
        choices = ", ".join(f"{each['id']} ({each['prefix'] or each['name']})" for each in matches)
        raise Rejected(f"Several keys match. Give one's id, or what it starts with: {choices}.")
    (found,) = matches
    output.confirm(f"Revoke the key '{found['name']}'? Whatever uses it will be refused.", yes)
    client.delete(f"keys/{found['id']}/")
    waiting.noticed(client)
    output.say(f"Revoked the key '{found['name']}'.")
    output.result(found | {"revoked": True})


def _connect(target: Target) -> Client:
    if target.url_hides_folder:
        target.url = None
    if target.url:
        raise Rejected(
            "A key cannot see or make keys, so this does not work with --url or VINOTECA_URL. Run "
            "it on the server's machine with --data_dir, or use the admin."
        )
    return target.connect()


def _row(key: Json) -> tuple[object, ...]:
    used = f"{output.age(key['last_used_at'])} ago" if key["last_used_at"] else "never"
    limits = ",".join(key["scopes"]), ",".join(key["models"]) or "all"
    return key["id"], key["name"], key["prefix"], *limits, (key["expires_at"] or "never")[:10], used
