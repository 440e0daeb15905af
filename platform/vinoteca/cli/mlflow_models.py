"""Reads an MLflow model of the ONNX flavour, from a folder or a server, with the run it came from.

It takes the graph and its weights, and nothing else: no code, no pickle and no example data.
"""

import math
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from registry.contract import provenance
from registry.errors import Rejected, Unreachable
from registry.importers import Incoming
from registry.importers.folder import relative_path
from registry.ovms.onnx_data import external_files
from vinoteca.cli import mlflow_flavors, output
from vinoteca.cli.mlflow_addresses import SCHEMES, locate
from vinoteca.cli.mlflow_client import Json, MlflowClient, NotGiven

_MANIFEST = "MLmodel"
_MAX_MANIFEST_BYTES = 1 << 22
_MAX_COPIED = provenance.MAX_ENTRIES // 2  # Leaves room for the user's own tags and metrics.
# The tags of a run that are kept, and their names here.
_RUN_TAGS = {"mlflow.source.git.commit": "git_sha", "mlflow.user": "mlflow.user"}


class MlflowModel(NamedTuple):
    files: list[Incoming]
    notes: str
    tags: dict[str, str]
    metrics: dict[str, float]


def recognizes(source: str) -> bool:
    return source.startswith(SCHEMES) or _manifest_at(Path(source)) is not None


@contextmanager
def read(source: str) -> Iterator[MlflowModel]:
    """Downloaded files exist only inside the block."""
    if not source.startswith(SCHEMES):
        yield _from_folder(Path(source))
        return
    with tempfile.TemporaryDirectory(prefix="vinoteca-mlflow-") as scratch:
        with closing(MlflowClient()) as client:
            found = _from_server(client, source, Path(scratch))
        yield found


def _manifest_at(path: Path) -> Path | None:
    candidates = path.iterdir() if path.is_dir() else [path]
    return next((p for p in candidates if p.name.lower() == "mlmodel" and p.is_file()), None)


def _from_folder(path: Path) -> MlflowModel:
    if not (file := _manifest_at(path)):
        raise Rejected(f"{path} is not an MLflow model's folder, which holds a file {_MANIFEST}.")

    def find(name: str) -> Path:
        if not (wanted := file.parent / name).is_file():
            raise Rejected(f"The MLflow model in {file.parent} lacks its file '{name}'.")
        return wanted

    manifest = _parsed(file)
    tags = _manifest_tags(manifest)
    if (registered := file.with_name("registered_model_meta")).is_file():  # From a download.
        name, number = (_text(_parsed(registered).get(f"model_{k}")) for k in ("name", "version"))
        tags["mlflow.model_uri"] = name and f"models:/{name}/{number}"
    return MlflowModel(_files(str(file.parent), manifest, find), "", _storable(tags), {})


def _from_server(client: MlflowClient, address: str, scratch: Path) -> MlflowModel:
    place = locate(client, address)

    def fetch(name: str) -> Path:
        try:
            client.download(place.route, place.query_for(name), scratch / name)
        except Unreachable:
            raise
        except Rejected as error:
            raise Rejected(
                f"Cannot fetch '{name}' of {place.uri}. {error} If the server cannot read its own "
                "artifacts, fetch the model with `mlflow artifacts download`, and add its folder."
            ) from None
        return scratch / name

    manifest = _parsed(fetch(_MANIFEST))
    files = _files(place.uri, manifest, fetch)
    tags = _manifest_tags(manifest) | {"mlflow.model_uri": place.uri}
    run_id = place.run_id or tags["mlflow.run_id"]
    run_tags, metrics = _run(client, run_id) if run_id else ({}, {})
    own = _limited("tags", _pairs(place.version.get("tags")))
    notes = provenance.NOT_IN_TEXT.sub("", place.version.get("description", ""))
    return MlflowModel(
        files, notes.strip()[: provenance.MAX_NOTES], _storable(tags | run_tags | own), metrics
    )


def _parsed(path: Path) -> Json:
    if path.stat().st_size > _MAX_MANIFEST_BYTES:
        raise Rejected(f"{path.name} is larger than {_MAX_MANIFEST_BYTES >> 20} MiB.")
    try:
        content = yaml.safe_load(path.read_bytes())
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise Rejected(f"{path.name} is not YAML as MLflow writes it: {error}") from None
    return content if isinstance(content, dict) else {}


def _files(source: str, manifest: Json, get: Callable[[str], Path]) -> list[Incoming]:
    if not (isinstance(flavors := manifest.get("flavors"), dict) and flavors):
        raise Rejected(f"The {_MANIFEST} of {source} lists no flavors.")
    if not isinstance(flavor := flavors.get("onnx"), dict):
        raise Rejected(mlflow_flavors.refusal(source, [str(name) for name in flavors]))
    name = relative_path(_text(flavor.get("data")) or "model.onnx")
    graph = get(str(name))
    weights = sorted(external_files(graph, graph.stat().st_ctime_ns))
    if flavor.get("extra_files") or flavor.get("code"):
        output.note(f"The extra files and code of {source} are left out.")
    files = [Incoming(str(each), get(str(name.parent / each))) for each in weights]
    return [Incoming(name.name, graph), *files]


def _manifest_tags(manifest: Json) -> dict[str, str]:
    return {
        f"mlflow.{key}": _text(manifest.get(key)) for key in ("run_id", "model_id", "model_uuid")
    }


def _run(client: MlflowClient, run_id: str) -> tuple[dict[str, str], dict[str, float]]:
    """The run's tags, and the last value of each of its metrics."""
    tags = {"mlflow.run_id": run_id}
    try:
        run = client.get("runs/get", "run", run_id=run_id) or {}
    except NotGiven as error:  # A model can outlive its run.
        output.note(f"Only the run's id is recorded. {error}")
        return tags, {}
    info, data = run.get("info", {}), run.get("data", {})
    tags["mlflow.run_name"] = info.get("run_name", "")
    tags["mlflow.run_url"] = f"{client.url}/#/experiments/{info.get('experiment_id')}/runs/{run_id}"
    tags |= {_RUN_TAGS[k]: v for k, v in _pairs(data.get("tags")).items() if k in _RUN_TAGS}
    numbers = {key: float(value) for key, value in _pairs(data.get("metrics"), 0).items()}
    return tags, _limited("metrics", {k: v for k, v in numbers.items() if math.isfinite(v)})


def _pairs(entries: list[Json] | None, default: object = "") -> Json:
    return {_key(entry["key"]): entry.get("value", default) for entry in entries or ()}


def _limited(noun: str, entries: Json) -> Json:
    if len(entries) > _MAX_COPIED:
        output.note(f"Of MLflow's {len(entries)} {noun}, the first {_MAX_COPIED} are recorded.")
    return {key: entries[key] for key in sorted(filter(None, entries))[:_MAX_COPIED]}


def _storable(tags: dict[str, str]) -> dict[str, str]:
    """MLflow allows longer values, and line breaks in them. An empty tag says nothing of a run."""
    lines = {key: _line(value, provenance.MAX_VALUE) for key, value in tags.items()}
    return {key: value for key, value in lines.items() if value or not key.startswith("mlflow.")}


def _key(text: str) -> str:
    return _line(text.replace("=", "_"), provenance.MAX_KEY)


def _line(text: str, most: int) -> str:
    return provenance.NOT_IN_LINE.sub(" ", text)[:most].strip()


def _text(value: Any) -> str:
    return str(value) if isinstance(value, str | int) else ""
