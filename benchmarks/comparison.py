"""One workload on every side. The sides stay loaded, and take turns."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import h2load, models, sample, vinoteca_server, wrk
from benchmarks.peers import (
    benchmark_app,
    mlserver_server,
    triton_install,
    triton_server,
)
from benchmarks.processes import Server
from benchmarks.results.measurement import Measurement
from benchmarks.results.table import Progress, Ratio, Table, figure, median_and_range
from benchmarks.workloads import Workload

# Vinoteca's figure is the better of these, as each peer gets its best settings. Both are shown.
_REPLICAS = {"Vinoteca, 1 replica": 1, "Vinoteca, 2 replicas": 2}
_ANY_GRPCIO_OPTION = "--grpc_channel_arguments=grpc.http2.max_ping_strikes=0"
_HEADINGS = ("Side", "Requests/s", "Range", "p50 ms", "p99 ms", "MB", "Ready s", "Ratio")
_WARM_UP_SECONDS = _TRIAL_SECONDS = 1
_TRIALS = 3

Start = AbstractContextManager[Server]


@dataclass
class Side:
    measure: Callable[[int], Measurement]
    server: Server | None = None
    settings: str = ""
    rounds: list[Measurement] = field(default_factory=list)

    @property
    def rate(self) -> float:
        return median(each.requests_per_second for each in self.rounds)


class Comparison:
    def __init__(self, workload: Workload) -> None:
        self._workload = workload

    def prepare(self) -> None:
        (h2load if self._workload.grpc else wrk).require()
        self.our_model()
        if self._workload.triton:
            triton_install.install()
        if self._workload.mlserver:
            mlserver_server.install()

    def our_model(self) -> Path:
        """The file that Vinoteca serves. The peers get the original."""
        return models.prepare(self._workload.model)

    def compare(self, *, rounds: int, seconds: int, progress: Progress) -> list[Table]:
        work, xml = self._workload, models.prepare(self._workload.model)
        own = self.our_model()
        with ExitStack() as stack:
            ours = partial(vinoteca_server.serve, work.model, own, work.vinoteca, grpc=work.grpc)
            sides = {
                name: stack.enter_context(self._side(ours(replicas=count), own))
                for name, count in _REPLICAS.items()
            }
            if work.triton:
                sides["Triton"] = self._triton(xml, stack, progress)
            else:
                sides["benchmark_app"] = Side(benchmark_app.Measurer(xml))
            if work.mlserver:
                others = {s: mlserver_server.serve(work.model, xml, s) for s in work.mlserver}
                sides["MLServer"] = self._fastest(others, xml, stack, progress)
            if work.triton and own != xml:
                sides["Triton on the same file"] = self._triton(own, stack, progress)
            elif work.grpc:
                sides["Vinoteca on grpcio"] = stack.enter_context(
                    self._side(ours(_ANY_GRPCIO_OPTION), own)
                )
            elif work.triton:
                sides["Vinoteca on daphne"] = stack.enter_context(
                    self._side(ours("--server=daphne"), own)
                )
            # Many short turns, since the machine's speed drifts within seconds.
            turns = max(rounds, rounds * seconds // work.turn_seconds)
            _alternate(
                sides, turns, work.turn_seconds, lambda text: progress(f"{work.title}: {text}")
            )
            return [_table(work, sides)]

    def _triton(self, xml: Path, stack: ExitStack, progress: Progress) -> Side:
        work = self._workload
        starts = {s: triton_server.serve(work.model, xml, s, grpc=work.grpc) for s in work.triton}
        return self._fastest(starts, xml, stack, progress)

    @contextmanager
    def _side(self, start: Start, xml: Path) -> Iterator[Side]:
        request = sample.build(self._workload, xml)
        load = h2load.measure if self._workload.grpc else wrk.measure

        def measure(seconds: int) -> Measurement:
            with server.awake():
                return load(server, request, self._workload.clients, seconds)

        with start as server:
            measure(_WARM_UP_SECONDS)
            yield Side(measure, server)

    def _fastest(
        self, starts: Mapping[Any, Start], xml: Path, stack: ExitStack, progress: Progress
    ) -> Side:
        own = {str(key): stack.enter_context(ExitStack()) for key in starts}
        tried = {
            str(k): own[str(k)].enter_context(self._side(each, xml)) for k, each in starts.items()
        }
        _alternate(tried, _TRIALS, _TRIAL_SECONDS, lambda text: None)
        for settings, side in tried.items():
            progress(f"{settings}: {figure(side.rate)} requests/s")
        settings = max(tried, key=lambda key: tried[key].rate)
        for loser in own.keys() - {settings}:
            own[loser].close()
        return Side(tried[settings].measure, tried[settings].server, settings)


def _alternate(sides: Mapping[str, Side], rounds: int, seconds: int, progress: Progress) -> None:
    for number in range(rounds):
        # A machine that drifts faster or slower then favours no side.
        for side in list(sides.values())[:: -1 if number % 2 else 1]:
            side.rounds.append(side.measure(seconds))
        progress(
            ", ".join(
                f"{name} {figure(side.rounds[-1].requests_per_second)}"
                for name, side in sides.items()
            )
        )


def _table(work: Workload, sides: Mapping[str, Side]) -> Table:
    rows, ours = [], max(sides[name].rate for name in _REPLICAS)
    for name, side in sides.items():
        server = side.server
        rows.append(
            (
                name,
                *median_and_range([each.requests_per_second for each in side.rounds]),
                figure(median(each.p50_ms for each in side.rounds)),
                figure(median(each.p99_ms for each in side.rounds)),
                *(
                    (figure(server.memory() / 1e6), f"{server.ready_seconds:.1f}")
                    if server
                    else ("", "")
                ),
                "" if side.rate == ours else f"{ours / side.rate:.2f}",
            )
        )
    peer = "Triton" if work.triton else "benchmark_app"
    rounds = {name: (side.settings, side.rounds) for name, side in sides.items()}
    return Table(
        work.title,
        _HEADINGS,
        rows,
        rounds,
        [Ratio(work.title, peer, ours / sides[peer].rate, work.target)],
    )
