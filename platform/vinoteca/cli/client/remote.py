"""Carries requests to a running server."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import PurePosixPath
from typing import Any

import httpx

from registry.errors import Rejected, Unreachable
from vinoteca.cli import output
from vinoteca.cli.client.api import Client
from vinoteca.cli.client.messages import Json, Refused, Reply, Request

_JSON_TYPE = {"Content-Type": "application/json"}
_NEEDS_KEY = (
    "--url needs an API key. Create one in the server's admin, or with `vinoteca keys create` on "
    "its machine, and set VINOTECA_API_KEY to it. Uploads need the scope 'publish', and other "
    "changes 'manage'."
)


class RemoteClient(Client):
    def __init__(
        self, url: str, api_key: str | None, *, seconds: float = 1800, direct: bool = False
    ) -> None:
        """The reply to an upload comes once it has been unpacked and hashed, which takes minutes.
        With `direct`, no proxy of the environment is used."""
        key = (api_key or "").strip()
        self._has_key = bool(key) and key.isascii() and key.isprintable()
        self.url = (url if "://" in url else f"http://{url}").strip().rstrip("/")
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {key}"} if self._has_key else {},
            timeout=httpx.Timeout(seconds, connect=min(seconds, 10)),
            trust_env=not direct,
        )

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def send(self, request: Request) -> Iterator[Reply]:
        if not self._has_key:
            raise Refused(401, {"error": _NEEDS_KEY, "code": "unauthorized"})
        path = f"/api/{request.route}?{request.query_string}".removesuffix("?")
        with ExitStack() as stack:
            content: dict[str, Any] = {}
            if request.files is not None:
                self.get("models/", limit=1)  # Finds a wrong address or key before uploading.
                content = {"files": _parts(request, stack), "data": request.form}
            elif request.body is not None:
                content = {"content": request.json, "headers": _JSON_TYPE}
            yield stack.enter_context(self._exchange(request.method, path, **content))

    def call(self, path: str, body: Json | None = None) -> Any:
        """Calls one of the inference routes, whose `path` starts at the server's root."""
        with self._exchange("GET", path) if body is None else self.post_json(path, body) as reply:
            return reply.json()

    def post_json(self, path: str, body: Json) -> AbstractContextManager[Reply]:
        return self._exchange("POST", path, content=json.dumps(body), headers=_JSON_TYPE)

    @contextmanager
    def _exchange(self, method: str, path: str, **content: Any) -> Iterator[Reply]:
        try:
            with self._http.stream(method, self.url + path, **content) as response:
                length = response.headers.get("Content-Length", "")
                size = int(length) if length.isdecimal() else None
                yield Reply(self.url + path, response.status_code, response.iter_bytes(), size)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unreachable(f"Cannot reach {self.url}: {error}") from None
        except UnicodeEncodeError as error:
            raise Rejected(f"{error.object!a} is not valid text, so it cannot be sent.") from None


def _parts(request: Request, stack: ExitStack) -> list[tuple[str, tuple[str, Any]]]:
    files, progress = request.files or (), stack.enter_context(output.progress())
    total = sum(file.path.stat().st_size for file in files)
    task = progress.add_task("Uploading", total=total)
    parts = []
    for file in files:
        opened = stack.enter_context(progress.open(file.path, "rb", task_id=task))
        # Where `paths` names the files, a part's own name does not count and must not be refused.
        name = "file" if "paths" in request.form else PurePosixPath(file.name).name
        parts.append(("files", (name, opened)))
    progress.update(task, total=total)  # Opening a file sets the total to its own size.
    return parts
