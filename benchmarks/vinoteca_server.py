"""Vinoteca as a user runs it: `serve` on a new data folder, then an upload through the API."""

import secrets
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import CACHE, processes
from benchmarks.processes import Server


@contextmanager
def serve(name: str, xml: Path, settings: Mapping[str, object]) -> Iterator[Server]:
    key = secrets.token_hex(24)
    port = processes.free_port()
    with TemporaryDirectory(dir=CACHE) as data_dir:
        command = [sys.executable, "-m", "vinoteca", "serve"]
        command += ["--data_dir", data_dir, "--rest_port", str(port)]
        env = {"VINOTECA_API_KEY": key}
        with processes.start("Vinoteca", command, port=port, env=env) as server:
            _publish(server, key, name, xml, settings)
            yield server


def _publish(
    server: Server, key: str, name: str, xml: Path, settings: Mapping[str, object]
) -> None:
    def call(method: str, path: str, status: int, **content: Any) -> Any:
        headers = {"Authorization": f"Bearer {key}"}
        reply = server.client.request(method, path, headers=headers, **content)
        if reply.status_code != status:
            raise server.error(f"answered {reply.status_code} to {path}: {reply.text[:500]}")
        return reply.json()

    call("POST", "/api/models/", 201, json={"name": name, **settings})
    versions = f"/api/models/{name}/versions/"
    files = [("files", (path.name, path.read_bytes())) for path in (xml, xml.with_suffix(".bin"))]
    number = call("POST", versions, 202, files=files)["version"]

    def loaded() -> bool:
        version = call("GET", f"{versions}{number}/", 200)
        if version["state"] == "failed":
            raise server.error(f"could not load {name}: {version['error']}")
        return server.answers(f"/v2/models/{name}/ready")

    server.wait_until(loaded)
