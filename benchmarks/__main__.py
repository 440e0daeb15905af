"""The command line."""

import signal
from functools import partial
from typing import Protocol

import click

from benchmarks import BenchmarkError, in_process, isolation, overload, scaling
from benchmarks.comparison import Comparison
from benchmarks.counting import comparison as counting
from benchmarks.embeddings import comparison as embeddings
from benchmarks.forest import comparison as forest
from benchmarks.generation import comparison as generation
from benchmarks.generation import draft, prompt_lookup
from benchmarks.loading import suite as loading
from benchmarks.optimized.tensors import Optimized
from benchmarks.results import report
from benchmarks.results.table import Progress, Table
from benchmarks.transcription import comparison as transcription
from benchmarks.workloads import WORKLOADS


class Suite(Protocol):
    def prepare(self) -> None: ...

    def compare(self, *, rounds: int, seconds: int, progress: Progress) -> list[Table]: ...


SUITES: dict[str, Suite] = {
    **{name: Comparison(workload) for name, workload in WORKLOADS.items()},
    "in-process": in_process,
    "embeddings": embeddings.Embeddings(),
    "mlp-optimized": Optimized("mlp", max_drop=0.01, target=1.8),
    "resnet-optimized": Optimized("resnet", max_drop=0.06, target=1.6),
    "embeddings-optimized": embeddings.Embeddings(max_drop=0.01, target=2.5),
    "generation": generation,
    "prompt-lookup": prompt_lookup,
    "draft": draft,
    "forest": forest,
    "transcription": transcription,
    "isolation": isolation,
    "scaling": scaling,
    "overload": overload,
    "loading": loading,
    "statistics": counting,
}

progress = partial(click.echo, err=True)


@click.command(context_settings={"show_default": True})
@click.option(
    "--rounds", type=click.IntRange(min=1), default=7, help="In which the sides alternate."
)
@click.option("--seconds", type=click.IntRange(min=1), default=3, help="Of a side in a round.")
@click.option(
    "--only",
    type=click.Choice(list(SUITES)),
    multiple=True,
    help="Run this benchmark and skip the others. May be repeated.",
)
def main(rounds: int, seconds: int, only: tuple[str, ...]) -> None:
    """Compare Vinoteca with other servers and with bare OpenVINO, on this machine."""
    # The servers have process groups of their own, so only our clean-up stops them.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        record = report.Record(rounds=rounds, seconds=seconds)
        for name in only or SUITES:  # Downloads first, so that a failed one wastes no measurement.
            progress(f"Preparing {name}")
            SUITES[name].prepare()
        for name in only or SUITES:
            record.add(SUITES[name].compare(rounds=rounds, seconds=seconds, progress=progress))
    except BenchmarkError as error:
        raise click.ClickException(str(error)) from error
    click.echo(record.markdown())
    progress(f"These tables, their chart and every round are in {record.folder}")


if __name__ == "__main__":
    main()
