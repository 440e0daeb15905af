"""The sides stay loaded and take short turns, since the machine's speed drifts by the minute. All
but the one in turn are suspended."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import numpy as np
import uvloop

from benchmarks import BenchmarkError, processes, pulled
from benchmarks.generation import llama_install
from benchmarks.generation.client import stream_all
from benchmarks.generation.work import PLUGIN_CONFIG, REPOSITORY, TOKENS, Turn
from benchmarks.peers import library_peer
from benchmarks.peers.library_peer import LibraryPeer
from benchmarks.processes import Server
from benchmarks.results.table import Progress, figure, median_and_range

HEADINGS = ("Tokens/s", "Range", "First token p50 ms", "p99 ms")
_CONTEXT = 512  # For each of llama-server's slots.


@dataclass
class Side:
    generate: Callable[[list[str]], Turn]
    process: Server | LibraryPeer
    settings: str = ""
    turns: list[Turn] = field(default_factory=list)
    tokens: int = TOKENS  # In each answer. Only a server can be asked for another number.
    peak_memory: int = 0  # The most that was found after a turn.

    def take_turn(self, questions: list[str]) -> None:
        turn = self.generate(questions)
        if turn.tokens != len(questions) * self.tokens:
            raise BenchmarkError(f"A turn of {len(questions)} streams made {turn.tokens} tokens.")
        self.turns.append(turn)
        self.peak_memory = max(self.peak_memory, self.process.memory())

    @property
    def rates(self) -> list[float]:
        return [turn.tokens / turn.seconds for turn in self.turns]

    @property
    def rate(self) -> float:
        return median(self.rates)

    def cells(self) -> tuple[str, ...]:
        firsts = [ms for turn in self.turns for ms in turn.first_tokens_ms]
        return *median_and_range(self.rates), *map(figure, np.percentile(firsts, [50, 99]))


def alternate(sides: Mapping[str, Side], turns: Iterable[list[str]], progress: Progress) -> None:
    """Replaces the sides' earlier turns."""
    for side in sides.values():
        side.turns = []
    for number, questions in enumerate(turns):
        for side in list(sides.values())[:: -1 if number % 2 else 1]:
            side.take_turn(questions)
        rates = ", ".join(f"{name} {figure(side.rates[-1])}" for name, side in sides.items())
        progress(f"{len(questions)} at once: {rates} tokens/s")


def model() -> Path:
    return pulled.pull("generation", REPOSITORY, "--weight_format", "int8")


@contextmanager
def vinoteca(**settings: object) -> Iterator[Side]:
    with pulled.serve(model(), {"plugin_config": PLUGIN_CONFIG, **settings}) as server:
        yield served(server, probe=True)


@contextmanager
def bare() -> Iterator[Side]:
    with library_peer.start("benchmarks.generation.bare", str(model())) as peer:
        yield Side(lambda questions: Turn(*peer.ask(questions)), peer)


@contextmanager
def llama(
    streams: int, flags: str, repository: str = REPOSITORY, draft: str = ""
) -> Iterator[Side]:
    port, cores = processes.free_port(), len(os.sched_getaffinity(0))
    settings = (
        f"--threads {cores} --parallel {streams} --ctx-size {streams * _CONTEXT} {flags} "
        # Greedy at the least cost, and no saving of prompts that never come again.
        "--samplers top_k --top-k 1 --cache-ram 0"
    )
    command = [str(llama_install.SERVER), "--model", str(llama_install.model(repository))]
    command += settings.split()
    if draft:
        command += ["--spec-draft-model", str(llama_install.model(draft))]
    command += ["--offline", "--host", processes.HOST, "--port", str(port)]
    with processes.start("llama-server", command, port=port, env={}, ready="/health") as server:
        side = served(server, probe=False)
        side.settings = settings
        yield side


def served(server: Server, *, probe: bool) -> Side:
    def generate(questions: list[str]) -> Turn:
        port = server.client.base_url.port or 80
        with server.awake():
            return uvloop.run(stream_all(port, questions, side.tokens, probe=probe))

    server.suspend()
    side = Side(generate, server)
    return side
