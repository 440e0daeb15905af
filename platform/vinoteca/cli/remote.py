"""The registry of a running server, through its REST API."""

from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any

import httpx
from rich.console import Console
from rich.progress import Progress

from registry.errors import Rejected, Unreachable
from registry.importers import Incoming
from vinoteca.cli.interface import Json


class RemoteRegistry:
    def __init__(self, url: str, api_key: str | None) -> None:
        key = (api_key or "").strip()
        if not key or not key.isascii():
            raise Rejected(
                "--url needs an API key. Create one in the server's admin, with the scope "
                "'publish' for uploads, and set VINOTECA_API_KEY to it."
            )
        self._url = (url if "://" in url else f"http://{url}").rstrip("/")
        self._client = httpx.Client(
            headers={"Authorization": f"Bearer {key}"},
            # The reply to an upload comes once it has been unpacked and hashed.
            timeout=httpx.Timeout(1800, connect=10),
        )

    def upload(self, name: str, files: list[Incoming], weight_format: str) -> Json:
        self._call("GET", "models/?limit=1")  # Finds a wrong address or key before uploading.
        console = Console(stderr=True)
        with ExitStack() as stack:
            progress = Progress(console=console, transient=True, disable=not console.is_terminal)
            stack.enter_context(progress)
            total = sum(file.path.stat().st_size for file in files)
            task = progress.add_task("Uploading", total=total)
            opened = (progress.open(file.path, "rb", task_id=task) for file in files)
            parts = [("files", ("file", stack.enter_context(each))) for each in opened]
            progress.update(task, total=total)  # Opening a file sets the total to its own size.
            fields = {"paths": [file.name for file in files], "weight_format": weight_format}
            return self._call("POST", f"models/{name}/versions/", files=parts, data=fields)

    def pull(self, **order: str) -> AbstractContextManager[Json]:
        return nullcontext(self._call("POST", "pulls/", json=order))

    def is_served(self) -> bool:
        return True

    def version(self, name: str, number: int) -> Json:
        return self._call("GET", f"models/{name}/versions/{number}/")

    def models(self) -> list[Json]:
        models: list[Json] = []
        while True:
            page = self._call("GET", f"models/?limit=1000&offset={len(models)}")
            models += page["results"]
            if not page["next"]:
                return models

    def tune(self, name: str, **options: Any) -> Json:
        # Sent as a string: JSON cannot hold NaN, and the server should be the one to refuse it.
        limit = options["p99_ms"]
        options |= {"model": name, "p99_ms": None if limit is None else str(limit)}
        return self._call("POST", "tunings/", json=options)

    def tuning(self, number: int) -> Json:
        return self._call("GET", f"tunings/{number}/")

    def apply_tuning(self, number: int) -> None:
        self._call("POST", f"tunings/{number}/apply/")

    def stop_tuning(self, number: int) -> None:
        self._call("POST", f"tunings/{number}/stop/")

    def optimize(self, name: str, **options: Any) -> Json:
        texts = {key: str(value) for key, value in options.items()}  # JSON cannot hold NaN.
        return self._call("POST", "optimizations/", json=texts | {"model": name})

    def optimization(self, number: int) -> Json:
        return self._call("GET", f"optimizations/{number}/")

    def stop_job(self, number: int) -> None:
        self._call("POST", f"jobs/{number}/stop/")

    def _call(self, method: str, route: str, **content: Any) -> Json:
        url = f"{self._url}/api/{route}"
        try:
            response = self._client.request(method, url, **content)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unreachable(f"Cannot reach {self._url}: {error}") from None
        if response.status_code in (502, 503, 504):
            ours = response.headers.get("content-type") == "application/json"
            reason = response.json().get("error", "") if ours else ""
            raise Unreachable(f"{url} answered {response.status_code}. {reason}".strip())
        try:
            body = dict(response.json())
        except (ValueError, TypeError):
            raise Rejected(
                f"{url} answered {response.status_code}, and not as Vinoteca does. Check --url, "
                "and any proxy on the way."
            ) from None
        if not response.is_success:
            raise Rejected(body.get("error", f"{url} answered {response.status_code}."))
        return body
