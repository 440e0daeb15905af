"""The sides stay loaded and take turns. Those that wait are suspended."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import openvino as ov
from huggingface_hub import snapshot_download

from benchmarks import pulled, wrk
from benchmarks.embeddings.work import CLIENTS, REPOSITORY, texts
from benchmarks.optimized.making import optimized
from benchmarks.peers import library_peer
from benchmarks.peers.library_peer import LibraryPeer
from benchmarks.processes import Server
from benchmarks.results.measurement import Measurement
from benchmarks.results.table import Progress, Ratio, Table, figure, median_and_range
from benchmarks.turns import take_turns

VINOTECA, PEER = "Vinoteca", "sentence-transformers"
_TITLE = f"all-MiniLM-L6-v2, mixed lengths, {CLIENTS} clients"
_HEADINGS = ("Side", "Texts/s", "Range", "p50 ms", "p99 ms", "MB", "Ready s", "Ratio")
_ROUTE = "/v1/embeddings"
SCRIPT = Path(__file__).with_name("cycle.lua")
_LONGER = 3  # wrk does not count what is in flight at the end, which is a lot in a short round.
_LEAST_COSINE = 0.999


def model() -> Path:
    return pulled.pull("embeddings", REPOSITORY)


def _theirs() -> str:
    files = ["*.json", "vocab.txt", "model.safetensors"]
    return str(snapshot_download(REPOSITORY, allow_patterns=files))


def request() -> wrk.Request:
    bodies = "\n".join(json.dumps({"model": pulled.NAME, "input": text}) for text in texts())
    return wrk.Request(_ROUTE, {"Content-Type": "application/json"}, bodies.encode())


@dataclass
class Embeddings:
    max_drop: float = 0  # If set, Vinoteca serves what Optimize makes within it.
    target: float = 2

    def prepare(self) -> None:
        wrk.require()
        self._ours()
        _theirs()

    def _ours(self) -> Path:
        return optimized("minilm", model(), _test_set, self.max_drop) if self.max_drop else model()

    def compare(self, *, rounds: int, seconds: int, progress: Progress) -> list[Table]:
        with ExitStack() as stack:
            start = partial(library_peer.start, "benchmarks.embeddings.peer", _theirs())
            peers = {f"{PEER}, {dtype}": stack.enter_context(start(dtype)) for dtype in _dtypes()}
            server = stack.enter_context(pulled.serve(self._ours(), {}))
            _check_vectors(server, next(iter(peers.values())), self.max_drop, progress)

            def ours(seconds: int) -> Measurement:
                with server.awake():
                    measurement = wrk.load(server, request(), CLIENTS, seconds, SCRIPT)
                    embed_each(
                        server, texts()[:CLIENTS]
                    )  # These queue behind what wrk left in flight.
                return measurement

            def theirs(peer: LibraryPeer, seconds: int) -> Measurement:
                return Measurement(*peer.ask(seconds))

            sides = {VINOTECA: partial(ours, seconds * _LONGER)}
            sides |= {
                name: partial(theirs, peer, seconds * _LONGER) for name, peer in peers.items()
            }
            results = take_turns(sides, rounds, lambda each: each.requests_per_second, progress)
            title = _TITLE + ", optimized" * bool(self.max_drop)
            return [_table(title, self.target, results, {VINOTECA: server, **peers})]


def _test_set(folder: Path) -> Path:
    """Other texts than those whose vectors are checked."""
    (path := folder / "examples.csv").write_text("\n".join(["text", *texts()[4 * CLIENTS :]]))
    return path


def _dtypes() -> list[str]:
    """Where OpenVINO computes in 16 bits, the peer gets to try that too."""
    halved = ov.Core().get_property("CPU", "INFERENCE_PRECISION_HINT") == ov.Type.bf16
    return ["float32", "bfloat16"] if halved else ["float32"]


def embed_each(server: Server, some: list[str]) -> list[list[float]]:
    """One text a request, from as many clients as in a measurement, so that they are batched."""

    def embed(text: str) -> list[float]:
        reply = server.client.post(_ROUTE, json={"model": pulled.NAME, "input": text})
        if reply.status_code != 200:
            raise server.error(f"answered {reply.status_code}: {reply.text[:500]}")
        return list(reply.json()["data"][0]["embedding"])

    with ThreadPoolExecutor(CLIENTS) as clients:
        return list(clients.map(embed, some))


def _check_vectors(server: Server, peer: LibraryPeer, max_drop: float, progress: Progress) -> None:
    some = texts()[: 4 * CLIENTS]
    ours, theirs = np.array(embed_each(server, some)), np.array(peer.ask(some))
    # Both are normalized, so this also fails a vector that is not.
    cosines = 1 - np.linalg.norm(ours - theirs, axis=1) ** 2 / 2
    progress(f"The cosine is {cosines.mean():.4f} on average, and at least {cosines.min():.4f}")
    if not (cosines.mean() >= 1 - max_drop if max_drop else cosines.min() >= _LEAST_COSINE):
        raise server.error(f"gave vectors that are too far from those of {PEER}")


def _table(
    title: str,
    target: float,
    results: dict[str, list[Measurement]],
    processes: dict[str, Server | LibraryPeer],
) -> Table:
    rates = {name: [m.requests_per_second for m in each] for name, each in results.items()}
    ratios = {n: median(rates[VINOTECA]) / median(rates[n]) for n in rates if n != VINOTECA}
    rows = [
        (
            name,
            *median_and_range(rates[name]),
            figure(median(m.p50_ms for m in each)),
            figure(median(m.p99_ms for m in each)),
            figure(processes[name].memory() / 1e6),
            f"{processes[name].ready_seconds:.1f}",
            "" if name == VINOTECA else f"{ratios[name]:.2f}",
        )
        for name, each in results.items()
    ]
    against_fastest = Ratio(title, PEER, min(ratios.values()), target)
    return Table(title, _HEADINGS, rows, results, [against_fastest])
