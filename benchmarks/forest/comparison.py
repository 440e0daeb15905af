"""MLServer runs the forest with its own scikit-learn runtime, and also with ONNX Runtime."""

import json
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import joblib
import numpy as np
from skl2onnx import to_onnx
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier

from benchmarks import CACHE, pulled, wrk
from benchmarks.peers import mlserver_server
from benchmarks.processes import Server
from benchmarks.results.measurement import Measurement
from benchmarks.results.table import Progress, Ratio, Table, figure, median_and_range
from benchmarks.turns import take_turns
from benchmarks.workloads import MLServerSettings

VINOTECA, CLIENTS, _TARGET = "Vinoteca", 32, 3
_TITLE = f"A random forest of 100 trees, {CLIENTS} clients"
_FOLDER = CACHE / "forest"
_ROUTE = f"/v2/models/{pulled.NAME}/infer"
# Each runtime is tried with all of these, and the fastest go into the comparison.
_SETTINGS = [MLServerSettings(size, 0.01, workers) for size in (0, 16, 32) for workers in (0, 1)]
# For each of MLServer's runtimes: its class or file, the model's file, and the output to ask for.
_RUNTIMES: dict[str, tuple[str | Path, str, str]] = {
    "MLServer, scikit-learn": ("mlserver_sklearn.SKLearnModel", "model.joblib", "predict_proba"),
    "MLServer, ONNX Runtime": (
        Path(__file__).with_name("onnx_runtime.py"),
        "plain.onnx",
        "probabilities",
    ),
}


def prepare() -> None:
    wrk.require()
    mlserver_server.install()
    rows, classes = load_wine(return_X_y=True)
    forest = RandomForestClassifier(random_state=0).fit(rows := rows.astype(np.float32), classes)
    (_FOLDER / "upload").mkdir(parents=True, exist_ok=True)
    joblib.dump(forest, _FOLDER / "model.joblib")
    for name, options in {"upload/model.onnx": None, "plain.onnx": {"zipmap": False}}.items():
        (_FOLDER / name).write_bytes(to_onnx(forest, rows[:1], options=options).SerializeToString())


def compare(*, rounds: int, seconds: int, progress: Progress) -> list[Table]:
    with ExitStack() as stack:
        sides, notes = {}, {VINOTECA: "defaults"}
        for name, (runtime, file, output) in _RUNTIMES.items():
            serve, rates = (
                partial(mlserver_server.serve, pulled.NAME, _FOLDER / file, runtime=runtime),
                {},
            )
            for settings in _SETTINGS:
                with serve(settings) as server:
                    rates[settings] = _measure(server, output, seconds).requests_per_second
            best = max(rates, key=rates.__getitem__)
            notes[name] = f"batches of {best.max_batch_size or 1}, {best.parallel_workers} workers"
            (server := stack.enter_context(serve(best))).suspend()
            sides[name] = partial(_measure, server, output, seconds)
        server = stack.enter_context(pulled.serve(_FOLDER / "upload", {}))
        sides = {VINOTECA: partial(_measure, server, "output_probability", seconds), **sides}
        return [
            _table(
                take_turns(sides, rounds, lambda each: each.requests_per_second, progress), notes
            )
        ]


def _measure(server: Server, output: str, seconds: int) -> Measurement:
    """Checks an answer against scikit-learn's, and then times the server."""
    row = load_wine(return_X_y=True)[0][70:71].astype(np.float32)
    tensor = {"name": "X", "datatype": "FP32", "shape": row.shape, "data": row.ravel().tolist()}
    body = json.dumps({"inputs": [tensor], "outputs": [{"name": output}]}).encode()
    request = wrk.Request(_ROUTE, {"Content-Type": "application/json"}, body)
    wanted = joblib.load(_FOLDER / "model.joblib").predict_proba(row)[0]
    with server.awake():
        reply = server.client.post(_ROUTE, content=body, headers=request.headers)
        if not (
            reply.is_success and np.allclose(reply.json()["outputs"][0]["data"], wanted, atol=1e-4)
        ):
            raise server.error(f"answered {reply.text[:500]}, and not {wanted}")
        return wrk.load(server, request, CLIENTS, seconds)


def _table(results: dict[str, list[Measurement]], notes: dict[str, str]) -> Table:
    rates = {name: [m.requests_per_second for m in each] for name, each in results.items()}
    ratios = {name: median(rates[VINOTECA]) / median(rates[name]) for name in _RUNTIMES}
    rows = [
        (
            name,
            notes[name],
            *median_and_range(rates[name]),
            figure(median(m.p99_ms for m in each)),
            f"{ratios[name]:.2f}" if name in ratios else "",
        )
        for name, each in results.items()
    ]
    headings = ("Side", "Settings", "Requests/s", "Range", "p99 ms", "Ratio")
    return Table(
        _TITLE, headings, rows, results, [Ratio(_TITLE, "MLServer", min(ratios.values()), _TARGET)]
    )
