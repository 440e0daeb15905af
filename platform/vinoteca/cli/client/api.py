"""What a command may ask of a registry. A subclass only carries a request and its reply."""

import math
import uuid
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from registry.errors import Rejected
from registry.importers import Incoming
from vinoteca.cli import output
from vinoteca.cli.client import waiting
from vinoteca.cli.client.messages import Json, Refused, Reply, Request

_PAGE = 1000


class Client(ABC):
    """Routes are relative to /api/. A refusal raises `Refused`."""

    @abstractmethod
    def send(self, request: Request) -> AbstractContextManager[Reply]: ...

    @abstractmethod
    def close(self) -> None: ...

    def is_served(self) -> bool:
        return True

    def has_worker(self) -> bool:
        return True

    def has_hidden_jobs(self, name: str) -> bool:
        """Whether a check is under way that the status `no server` does not show."""
        return False

    def running_jobs(self, name: str, *, pull: bool = False) -> AbstractContextManager[object]:
        """Meanwhile, a data folder that has no worker gets the model's jobs done here."""
        return nullcontext()

    def get(self, route: str, **query: object) -> Json:
        return self._call(Request("GET", route, query))

    def find(self, route: str) -> Json | None:
        try:
            return self.get(route)
        except Refused as error:
            if error.code != "not_found":
                raise
            return None

    def all(self, route: str, **query: object) -> list[Json]:
        rows: list[Json] = []
        while True:
            page = self.get(route, **query, limit=_PAGE, offset=len(rows))
            rows += page["results"]
            if not page["next"]:
                return rows

    def post(self, route: str, body: Json | None = None, **query: object) -> Json:
        return self._call(Request("POST", route, query, body))

    def put(self, route: str, body: Json, **query: object) -> Json:
        return self._call(Request("PUT", route, query, body))

    def patch(self, route: str, body: Json) -> Json:
        return self._call(Request("PATCH", route, body=body))

    def delete(self, route: str, **query: object) -> None:
        self._call(Request("DELETE", route, query))

    def upload(self, route: str, files: list[Incoming], **fields: object) -> Json:
        if not files:
            raise Rejected("There are no files to send. Hidden files are left out.")
        return self._call(Request("POST", route, body=fields, files=files))

    def download(self, route: str, path: Path, **query: object) -> None:
        """The file appears only once it is whole."""
        partial = path.with_name(f".{uuid.uuid4().hex}.part")
        try:
            with self.send(Request("GET", route, query)) as reply:
                if reply.status != 200:
                    reply.content()
                with partial.open("xb") as file, output.Steps() as steps:
                    for chunk in reply.chunks:
                        file.write(chunk)
                        done = file.tell() / reply.size if reply.size else None
                        steps.show(f"Downloading {path.name}", done, log=False)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def pull(self, **order: Any) -> Json:
        """Returns once the files are in the registry, with the `revision` that was found."""
        pulled = self.post("pulls/", order)
        name, number = pulled["model"], pulled["version"]
        with self.running_jobs(name, pull=True):
            version = waiting.leaves(self, name, number, ["importing"], math.inf)
        if version["state"] == "failed":
            raise Rejected(version["error"])
        return pulled | {"revision": version["revision"]}

    def _call(self, request: Request) -> Json:
        with self.send(request) as reply:
            return dict(reply.json())
