"""Vinoteca against a bare GenAI loop and against llama-server."""

from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from benchmarks import BenchmarkError
from benchmarks.generation import llama_install, sides
from benchmarks.generation.sides import Side
from benchmarks.generation.work import REPOSITORY, questions
from benchmarks.results.table import Progress, Ratio, Table, figure

VINOTECA, BARE, LLAMA = "Vinoteca", "bare GenAI loop", "llama-server"
_HEADINGS = ("Side", *sides.HEADINGS, "Peak MB", "Ready s", "Health p99 ms", "Ratio")
_TRIALS = 3


class Case(NamedTuple):
    title: str
    streams: int
    turns_in_a_round: int
    targets: dict[str, float | None]
    llama_flags: list[str]  # The fastest of these is the peer.


_ATTENTION = ["--flash-attn on", "--flash-attn off"]
_CACHES = [f"{each} {kv}" for each in _ATTENTION for kv in ("--kv-unified", "--no-kv-unified")]
CASES = (
    Case("SmolLM2-135M, 1 stream", 1, 3, {BARE: 0.95, LLAMA: None}, _ATTENTION),
    Case("SmolLM2-135M, 16 streams", 16, 1, {BARE: 0.95, LLAMA: 1.2}, _CACHES),
)


def prepare() -> None:
    sides.model()
    llama_install.build()
    llama_install.model(REPOSITORY)


def compare(*, rounds: int, seconds: int, progress: Progress) -> list[Table]:
    """A turn is a number of tokens, so `seconds` plays no part."""
    return [_compare(case, rounds, progress) for case in CASES]


def _compare(case: Case, rounds: int, progress: Progress) -> Table:
    turns = [questions(case.streams, n) for n in range(1 + rounds * case.turns_in_a_round)]
    with ExitStack() as stack:
        flags = _fastest_flags(case, min(rounds, _TRIALS), progress)
        each = {
            VINOTECA: stack.enter_context(sides.vinoteca()),
            BARE: stack.enter_context(sides.bare()),
            LLAMA: stack.enter_context(sides.llama(case.streams, flags)),
        }
        sides.alternate(each, turns[:1], lambda text: None)
        _check_same_work(case, each)
        sides.alternate(each, turns[1:], progress)
    return _table(case, each)


def _fastest_flags(case: Case, trials: int, progress: Progress) -> str:
    turns = [questions(case.streams, n) for n in range(1 + trials)]
    with ExitStack() as stack:
        tried = {f: stack.enter_context(sides.llama(case.streams, f)) for f in case.llama_flags}
        sides.alternate(tried, [turns[0][:1]], lambda text: None)
        sides.alternate(tried, turns[1:], progress)
    return max(tried, key=lambda flags: tried[flags].rate)


def _check_same_work(case: Case, each: dict[str, Side]) -> None:
    if (
        len(set((read := {n: side.turns[0].prompt_tokens for n, side in each.items()}).values()))
        > 1
    ):
        raise BenchmarkError(f"The sides read prompts of different lengths: {read}")
    # Batches and llama.cpp's weights round differently, and the answers soon part.
    ours, bare = (each[name].turns[0].first_answer for name in (VINOTECA, BARE))
    if case.streams == 1 and ours[:40] != bare[:40]:
        raise BenchmarkError(f"The answers differ: {ours!r} and {bare!r}")


def _table(case: Case, each: dict[str, Side]) -> Table:
    rows, ours = [], each[VINOTECA].rate
    for name, side in each.items():
        probes = [ms for turn in side.turns for ms in turn.probes_ms]
        rows.append(
            (
                name,
                *side.cells(),
                figure(side.peak_memory / 1e6),
                f"{side.process.ready_seconds:.1f}",
                figure(float(np.percentile(probes, 99))) if probes else "",
                "" if name == VINOTECA else f"{ours / side.rate:.2f}",
            )
        )
    turns = {
        name: (side.settings, [t._asdict() for t in side.turns]) for name, side in each.items()
    }
    ratios = [Ratio(case.title, n, ours / each[n].rate, goal) for n, goal in case.targets.items()]
    return Table(case.title, _HEADINGS, rows, turns, ratios)
