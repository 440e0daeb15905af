"""Finds the model that a `models:/` or `runs:/` address names."""

import re
from typing import NamedTuple
from urllib.parse import quote

from registry.errors import Rejected
from vinoteca.cli.mlflow_client import Json, MlflowClient

SCHEMES = ("models:", "runs:")

_FORMS = "models:/NAME/3, models:/NAME@ALIAS, models:/MODEL_ID or runs:/RUN_ID/NAME"


class Located(NamedTuple):
    uri: str  # An address that will always name this model, unlike an alias.
    route: str  # MLflow sends a file from here, whatever storage it keeps the file in.
    query: dict[str, str]
    parameter: str = "path"  # The one that names the file.
    folder: str = ""
    run_id: str = ""  # Empty if only the model's own files can tell.
    version: Json = {}  # The entry in MLflow's registry, if it was named by one.

    def query_for(self, name: str) -> dict[str, str]:
        return self.query | {self.parameter: f"{self.folder}/{name}".lstrip("/")}


def locate(client: MlflowClient, address: str) -> Located:
    text = address.strip().rstrip("/")
    if not text.isprintable():
        raise Rejected(f"{address[:200]!a} holds a character that no MLflow address has.")
    if found := re.fullmatch(r"models:/([^/]+)/([^/]+)", text):
        return _registered(_by_number_or_stage(client, *found.groups()))
    if found := re.fullmatch(r"models:/([^/]+)@([^/@]+)", text):
        named = {"name": found[1], "alias": found[2]}
        return _registered(client.get("registered-models/alias", "model_version", **named))
    if found := re.fullmatch(r"models:/(m-\w+)", text):
        return _logged(found[1])
    if found := re.fullmatch(r"runs:/([^/]+)/(.+)", text):
        return _in_run(client, *found.groups())
    raise Rejected(f"{address[:200]!a} names no one version. Write it as {_FORMS}.")


def _by_number_or_stage(client: MlflowClient, name: str, choice: str) -> Json | None:
    if choice.isdecimal():
        version: Json | None = client.get(
            "model-versions/get", "model_version", name=name, version=choice
        )
        return version
    stage = {} if choice.lower() == "latest" else {"stages": choice}
    latest: list[Json] = client.get(
        "registered-models/get-latest-versions", "model_versions", name=name, **stage
    )
    return max(latest or (), key=lambda each: int(each["version"]), default=None)


def _registered(version: Json | None) -> Located:
    if not version:
        raise Rejected("MLflow has the model, but no such version of it.")
    name, number = version["name"], str(version["version"])
    query = {"name": name, "version": number}
    return Located(
        f"models:/{name}/{number}",
        "model-versions/get-artifact",
        query,
        run_id=version.get("run_id", ""),
        version=version,
    )


def _logged(model_id: str) -> Located:
    route = f"ajax-api/2.0/mlflow/logged-models/{quote(model_id, safe='')}/artifacts/files"
    return Located(f"models:/{model_id}", route, {}, parameter="artifact_file_path")


def _in_run(client: MlflowClient, run_id: str, path: str) -> Located:
    """MLflow 3 keeps a run's models apart from its files, where MLflow 2 kept them."""
    run = client.get("runs/get", "run", run_id=run_id) or {}
    named = [
        info
        for each in run.get("outputs", {}).get("model_outputs", ())
        if (info := _logged_info(client, each["model_id"])).get("name") == path
    ]
    if named:
        return _logged(max(named, key=lambda info: int(info["creation_timestamp_ms"]))["model_id"])
    return Located(
        f"runs:/{run_id}/{path}", "get-artifact", {"run_id": run_id}, folder=path, run_id=run_id
    )


def _logged_info(client: MlflowClient, model_id: str) -> Json:
    return dict(client.get(f"logged-models/{quote(model_id, safe='')}", "model")["info"])
