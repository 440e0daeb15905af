"""Finds the model to run, pulls it if need be, and connects to something that serves it."""

import re
import socket
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from registry.contract import kinds
from registry.contract.names import PATTERN
from registry.contract.releases import DEFAULT
from registry.errors import Rejected
from registry.importers import hub_links
from vinoteca.cli import output
from vinoteca.cli.client import Client, Json, Refused, model_route, waiting
from vinoteca.cli.client.remote import RemoteClient
from vinoteca.cli.models.showing import main_version
from vinoteca.cli.running.inputs import IMAGE_NAME
from vinoteca.cli.target import Target

_WAIT_SECONDS = 1800  # For the check of a model that has just been added.


class Found(NamedTuple):
    name: str
    selector: str  # A version, an alias, or empty.
    kind: str
    task: str = ""

    @property
    def reference(self) -> str:
        return f"{self.name}@{self.selector}" if self.selector else self.name

    def route(self, api: str, alias_word: str = "versions") -> str:
        word = "versions" if self.selector.isdecimal() else alias_word
        version = f"/{word}/{quote(self.selector, safe='')}" if self.selector else ""
        return f"/{api}/models/{quote(self.name)}{version}"


def find_model(target: Target, reference: str, file: Path | None) -> tuple[Client, Found]:
    source, _, selector = reference.partition("@")
    selector = re.sub(r"^v(?=[0-9]+$)", "", selector)
    is_link = "/" in source and not re.fullmatch(PATTERN, source)
    name = hub_links.parse(source).repository if is_link else source
    route = model_route(name)
    client = target.connect(create="/" in source)
    try:
        model = client.get(route)
    except Refused as error:
        if isinstance(client, RemoteClient) and error.status in (401, 403):
            return client, _ask_the_server(client, Found(name, selector, ""), file)
        if error.code != "not_found":
            raise
        if "/" not in source:
            raise Rejected(
                f"{error} `vinoteca list` shows the models. To pull one from Hugging Face, give "
                "its id as owner/name."
            ) from None
        model = {}
    if not model or _pull_is_unfinished(client, model):
        output.note(f"Pulling {name} from Hugging Face.")
        client.pull(source=source)
    if not (model and model["live"] and client.is_served()):
        model = waiting.settled(client, name, _WAIT_SECONDS)
    version = waiting.checked(client, name, _number(model, selector), _WAIT_SECONDS)
    if version["status"] == "loading":  # As just after the server's start.
        waiting.leaves(client, name, version["version"], ["loading"], _WAIT_SECONDS)
    kind = kinds.SPEECH if version["task"] == "text-to-speech" else version["kind"]
    return client, Found(name, selector, kind, version["task"])


def connect(target: Target, client: Client, model: Found) -> RemoteClient:
    if isinstance(client, RemoteClient):
        return client
    if running := _running_server(target, client, model):
        return running
    from vinoteca.cli.running.own_server import own_server  # It imports OpenVINO.

    return target.opened.enter_context(own_server(model.name, model.selector))


def _pull_is_unfinished(client: Client, model: Json) -> bool:
    if model["live"] or "/" not in model["name"]:
        return False
    latest = client.get(model_route(model["name"], "versions"), limit=1)["results"]
    # Only a plain pull is repeated. One that named a file or a revision was somebody's choice.
    return any(
        each["source"] == model["name"]
        and not each["files"]
        and not any((each["import_options"] or {}).values())
        for each in latest
    )


def _number(model: Json, selector: str) -> int:
    if re.fullmatch("[0-9]{1,18}", selector):
        return int(selector)
    if selector not in ("", DEFAULT, *model["aliases"]):
        raise Rejected(f"'{model['name']}' has no version or alias '{selector[:100]}'.")
    if number := main_version(model["aliases"].get(selector) or model["live"]):
        return number
    hint = model["error"] or "Add or promote one, or name one as NAME@VERSION."
    raise Rejected(f"'{model['name']}' has no live version. {hint}")


def _ask_the_server(server: RemoteClient, model: Found, file: Path | None) -> Found:
    """For a caller that may use the model but not read the registry."""
    if "completion" in server.call("/api/show", {"model": model.reference}).get("capabilities", ()):
        return model._replace(kind=kinds.GENERATION)
    if file:
        draws = IMAGE_NAME.search(file.name)
        return model._replace(kind=kinds.IMAGE_GENERATION if draws else kinds.SPEECH)
    return model._replace(kind=kinds.TENSOR)


def _running_server(target: Target, client: Client, model: Found) -> RemoteClient | None:
    """This folder's server, if it is on this machine and lets us call the model."""
    here = re.compile(rf"{re.escape(socket.gethostname())} (127\.0\.0\.1|0\.0\.0\.0):(\d+)\b.*")
    live = [each["name"] for each in client.all("replicas/") if each["status"] == "live"]
    for port in {match[2] for name in live if (match := here.fullmatch(name))}:
        address = f"http://127.0.0.1:{port}"
        probe = RemoteClient(address, target.api_key, seconds=3, direct=True)
        with closing(probe), suppress(Rejected):
            probe.call(model.route("v2"))
            server = RemoteClient(address, target.api_key, direct=True)
            return target.opened.enter_context(closing(server))
    return None
