"""A client of MLflow's REST API, set up by MLflow's own variables. It calls that server only."""

import configparser
import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from registry.errors import Rejected, Unreachable
from vinoteca.cli import output

Json = dict[str, Any]

_LOGIN = "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN"


class NotGiven(Rejected):
    """MLflow lacks the thing, or keeps it from this user."""


class MlflowClient:
    def __init__(self) -> None:
        url = _tracking_url()
        self.url = str(url.copy_with(userinfo=b"")).rstrip("/")  # It is shown, so it has no login.
        try:
            self._http = httpx.Client(
                base_url=self.url,
                headers=_headers(),
                auth=_login(url),
                verify=_tls(),
                # MLflow fetches a whole file from its storage before it answers.
                timeout=httpx.Timeout(600, connect=10),
                follow_redirects=True,  # httpx sends the login to no other host.
            )
        except OSError as error:
            variables = "MLFLOW_TRACKING_SERVER_CERT_PATH or MLFLOW_TRACKING_CLIENT_CERT_PATH"
            raise Rejected(f"The file in {variables} cannot be used: {error}") from None

    def close(self) -> None:
        self._http.close()

    def get(self, route: str, part: str, **query: str) -> Any:
        """One part of the reply to a route under /api/2.0/mlflow/, or None if it lacks the part."""
        with self._asking(f"api/2.0/mlflow/{route}", query) as response:
            response.read()
        if (body := _json(response)) is None:
            raise self._not_mlflow(response)
        return body.get(part)

    def download(self, route: str, query: dict[str, str], target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with (
            self._asking(route, query) as response,
            target.open("wb") as file,
            output.Steps() as steps,
        ):
            stated = response.headers.get("content-length", "")
            total = int(stated) if stated.isdecimal() else 0
            for chunk in response.iter_bytes(1 << 20):
                file.write(chunk)
                done = response.num_bytes_downloaded / total if total else None
                steps.show(f"Downloading {target.name} from MLflow", done, log=False)

    @contextmanager
    def _asking(self, route: str, query: dict[str, str]) -> Iterator[httpx.Response]:
        try:
            with self._http.stream("GET", route, params=query) as response:
                if not response.is_success:
                    response.read()
                    raise self._refusal(response)
                yield response
        except httpx.HTTPError as error:
            raise Unreachable(f"Cannot reach MLflow at {self.url}: {error}") from None

    def _refusal(self, response: httpx.Response) -> Rejected:
        status, said = response.status_code, f"MLflow at {self.url} answered {response.status_code}"
        if status == 401:
            sent = "Authorization" in response.request.headers
            return Rejected(f"{said}. {'Check' if sent else 'It needs a login. Set'} {_LOGIN}.")
        if status == 403:
            return NotGiven(f"{said}: this login may not read it. Check {_LOGIN}.")
        if status in (502, 503, 504):
            return Unreachable(f"{said}. Try again.")
        if message := (_json(response) or {}).get("message"):
            return (NotGiven if status == 404 else Rejected)(f"{said}: {str(message)[:500]}")
        return (
            Rejected(f"{said}. Its log may say why.")
            if status >= 500
            else self._not_mlflow(response)
        )

    def _not_mlflow(self, response: httpx.Response) -> Rejected:
        return Rejected(
            f"{self.url} answered {response.status_code}, and not as MLflow does. Check "
            "MLFLOW_TRACKING_URI, and any proxy on the way."
        )


def _json(response: httpx.Response) -> Json | None:
    with suppress(ValueError):
        if isinstance(body := response.json(), dict):
            return body
    return None


def _variable(name: str) -> str:
    return os.environ.get(f"MLFLOW_{name}", "").strip()


def _tracking_url() -> httpx.URL:
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(_variable("TRACKING_URI"))
        if url.scheme in ("http", "https") and url.host:
            return url.copy_with(query=None, fragment=None)
    # The value is not quoted, since a database's address may hold a password.
    raise Rejected(
        "Set MLFLOW_TRACKING_URI to the http:// or https:// address of an MLflow server. Without "
        "one, fetch the model with `mlflow artifacts download`, and add its folder."
    )


def _headers() -> dict[str, str]:
    token, workspace = _variable("TRACKING_TOKEN"), _variable("WORKSPACE")
    if not ((token + workspace).isascii() and (token + workspace).isprintable()):
        raise Rejected("MLFLOW_TRACKING_TOKEN or MLFLOW_WORKSPACE holds a stray character.")
    headers = {"Authorization": token and f"Bearer {token}", "X-MLFLOW-WORKSPACE": workspace}
    return {name: value for name, value in headers.items() if value}


def _login(url: httpx.URL) -> tuple[str, str] | None:
    """As in MLflow, variables come before its credentials file, and a password before a token."""
    saved = configparser.ConfigParser(interpolation=None)
    with suppress(configparser.Error, UnicodeError):
        saved.read(os.path.expanduser("~/.mlflow/credentials"), "utf-8-sig")  # noqa: PTH111
    user, password = (
        os.environ.get(name) or saved.get("mlflow", name, fallback="")
        for name in ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD")
    )
    if user and password:
        return user, password
    return (url.username, url.password) if url.username else None


def _tls() -> ssl.SSLContext:
    if authority := _variable("TRACKING_SERVER_CERT_PATH") or os.environ.get("REQUESTS_CA_BUNDLE"):
        context = ssl.create_default_context(cafile=authority)
    else:
        insecure = _variable("TRACKING_INSECURE_TLS").lower() in ("true", "1")
        context = httpx.create_ssl_context(verify=not insecure)
    if certificate := _variable("TRACKING_CLIENT_CERT_PATH"):
        context.load_cert_chain(certificate)
    return context
