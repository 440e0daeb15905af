"""Vinoteca as a user runs it: `serve` on a new data folder, then an upload through the API."""

import secrets
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx

from benchmarks import CACHE, processes
from benchmarks.processes import Server

_KEY = secrets.token_hex(24)


@contextmanager
def serve(
    name: str,
    xml: Path,
    settings: Mapping[str, object],
    *flags: str,
    module: str = "vinoteca",
    grpc: bool = False,
    replicas: int = 1,
) -> Iterator[Server]:
    """It is started a second time, so that it is timed as its peers are: on a model that it has."""
    with TemporaryDirectory(dir=CACHE) as data_dir:
        with start(Path(data_dir)) as server:
            upload(server, name, xml, settings)
            await_serving(server, name)
        port = processes.free_port() if grpc else 0
        flags += f"--port={port}", f"--replicas={replicas}"
        with start(Path(data_dir), *flags, module=module) as server:
            server.grpc_port = port
            server.wait_until(lambda: server.listeners() == replicas)
            yield server


@contextmanager
def start(data_dir: Path, *flags: str, module: str = "vinoteca") -> Iterator[Server]:
    port = processes.free_port()
    command = [sys.executable, "-m", module, "serve", *flags]
    command += ["--data_dir", str(data_dir), "--rest_port", str(port)]
    seeds = {"VINOTECA_API_KEY": _KEY, "VINOTECA_ADMIN_PASSWORD": _KEY}
    with processes.start("Vinoteca", command, port=port, env=seeds) as server:
        yield server


def api(server: Server, method: str, route: str, **content: Any) -> Any:
    headers = {"Authorization": f"Bearer {_KEY}"}
    reply = server.client.request(method, f"/api/{route}", headers=headers, **content)
    if not reply.is_success:
        raise server.error(f"answered {reply.status_code} to {route}: {reply.text[:500]}")
    return reply.json()


@contextmanager
def logged_in(server: Server) -> Iterator[httpx.Client]:
    """A client for the routes that take no API key, such as those of the keys themselves."""
    with httpx.Client(base_url=server.client.base_url, trust_env=False) as client:
        token = client.get("/admin/login/").cookies["vinoteca_csrf"]
        form = {"username": "admin", "password": _KEY, "csrfmiddlewaretoken": token}
        client.post("/admin/login/", data=form)
        client.headers["X-CSRFToken"] = client.cookies["vinoteca_csrf"]
        yield client


def upload(server: Server, name: str, xml: Path, settings: Mapping[str, object]) -> None:
    api(server, "POST", "models/", json={"name": name, **settings})
    files = [("files", (path.name, path.read_bytes())) for path in (xml, xml.with_suffix(".bin"))]
    api(server, "POST", f"models/{name}/versions/", files=files)


def await_serving(server: Server, name: str) -> None:
    def loaded() -> bool:
        version = api(server, "GET", f"models/{name}/versions/1/")
        if version["status"] == "failed":
            raise server.error(f"could not load {name}: {version['detail']}")
        return server.answers(f"/v2/models/{name}/ready")

    server.wait_until(loaded)
