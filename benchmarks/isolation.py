"""What a model process costs: the same model with and without one, on two servers."""

from collections.abc import Callable
from pathlib import Path
from statistics import median

from benchmarks import models, pulled, sample, vinoteca_server, wrk
from benchmarks.embeddings import comparison as embeddings
from benchmarks.embeddings.work import CLIENTS, texts
from benchmarks.processes import Server
from benchmarks.results.measurement import Measurement
from benchmarks.results.table import Progress, Table, figure
from benchmarks.workloads import WORKLOADS

Turns = tuple[list[Measurement], list[Measurement]]


def prepare() -> None:
    wrk.require()
    embeddings.model()
    for name in ("tiny", "binary"):
        models.prepare(name)


def compare(*, rounds: int, seconds: int, progress: Progress) -> list[Table]:
    rows = []
    for name in ("tiny", "binary"):
        progress(f"Isolation: {WORKLOADS[name].summary}")
        turns = _alone(name, models.prepare(name), rounds * seconds)
        inside, apart = ([1000 * turn.p50_ms for turn in side] for side in turns)
        added = median(b - a for a, b in zip(inside, apart, strict=True))
        work = f"{WORKLOADS[name].summary}, 1 client, p50 µs"
        rows.append((work, figure(median(inside)), figure(median(apart)), f"{added:+.0f} µs"))
    progress("Isolation: embeddings")
    inside, apart = ([t.requests_per_second for t in side] for side in _embed(2 * rounds, seconds))
    change = median(b / a - 1 for a, b in zip(inside, apart, strict=True))
    work = f"all-MiniLM-L6-v2, {CLIENTS} clients, texts/s"
    rows.append((work, figure(median(inside)), figure(median(apart)), f"{change:+.1%}"))
    return [Table("Isolation", ("Work", "In the server", "In a model process", "Change"), rows)]


def _alone(name: str, xml: Path, turns: int) -> Turns:
    request = sample.build(WORKLOADS[name], xml)
    with (
        vinoteca_server.serve(name, xml, {"isolation": "none"}) as inside,
        vinoteca_server.serve(name, xml, {"isolation": "own"}) as apart,
    ):
        return _alternate(inside, apart, turns, lambda server: wrk.measure(server, request, 1, 1))


def _embed(turns: int, seconds: int) -> Turns:
    def measure(server: Server) -> Measurement:
        measurement = wrk.load(server, embeddings.request(), CLIENTS, seconds, embeddings.SCRIPT)
        embeddings.embed_each(server, texts()[:CLIENTS])  # To wait for what wrk left in flight.
        return measurement

    with (
        pulled.serve(embeddings.model(), {"isolation": "none"}) as inside,
        pulled.serve(embeddings.model(), {}) as apart,
    ):
        return _alternate(inside, apart, turns, measure)


def _alternate(a: Server, b: Server, turns: int, measure: Callable[[Server], Measurement]) -> Turns:
    """The first turn of each side is a warm-up, and is left out."""
    sides: list[tuple[Server, list[Measurement]]] = [(a, []), (b, [])]
    for number in range(turns + 1):
        for server, results in sides[:: -1 if number % 2 else 1]:
            with server.awake():
                results.append(measure(server))
    return sides[0][1][1:], sides[1][1][1:]
