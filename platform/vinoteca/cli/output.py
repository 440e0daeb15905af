"""What a command prints. Results go to stdout; progress and notes go to stderr."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.table import Table
from rich.text import Text

_AS_JSON, _PRINTED = "vinoteca.json", "vinoteca.printed"
# Controls that a terminal would obey, those that reorder a line, and what cannot be encoded.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_AGES = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))

json_option = click.option(
    "--json",
    is_flag=True,
    expose_value=False,
    callback=lambda context, _option, value: context.meta.update({_AS_JSON: value}),
    help="Print the result as JSON, and everything else to stderr.",
)
yes_option = click.option("--yes", "-y", is_flag=True, help="Delete without asking.")


def as_json() -> bool:
    context = click.get_current_context(silent=True)
    return bool(context and context.meta.get(_AS_JSON))


def plain(text: object) -> str:
    """Names, notes, logs and answers come from others, so they must not control the terminal."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text).replace("\r\n", "\n"))


def say(text: str = "", *, end: str = "\n") -> None:
    click.echo(plain(text) + end, nl=False, err=as_json())


def note(text: str) -> None:
    click.echo(plain(text), err=True)


def result(data: object) -> None:
    """Prints a line for each call only if the command streams; most commands call it once."""
    if as_json():
        click.get_current_context().meta[_PRINTED] = True
        click.echo(json.dumps(data, indent=2 if sys.stdout.isatty() else None))


def failure(error: str, code: str) -> None:
    """A command that fails after it has printed its result leaves stdout as one document."""
    if not click.get_current_context().meta.get(_PRINTED):
        result({"error": error, "code": code})


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """An empty cell is a dash, except in the last column, so that `awk` can count the columns."""
    if as_json():
        return
    grid = Table(*headings, box=None, pad_edge=False, show_header=any(headings))
    for column in grid.columns:
        column.overflow = "fold"
    for *cells, last in rows:
        texts = [*("-" if cell in ("", None) else cell for cell in cells), last]
        grid.add_row(*(Text(" ".join(plain(text).split())) for text in texts))
    console = Console()
    if not console.is_terminal:
        console = Console(width=100_000)
    with console.capture() as captured:
        console.print(grid)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


def age(moment: str) -> str:
    seconds = (datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds()
    return next((f"{seconds // size:.0f}{unit}" for unit, size in _AGES if seconds >= size), "0s")


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise click.UsageError(f"{plain(question)} There is no terminal to ask on, so give --yes.")
    if not click.confirm(plain(question), err=True):
        raise click.ClickException("Nothing was changed.")


def progress() -> Progress:
    """Draws only on a terminal, and leaves nothing behind."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    return Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
    )


class Steps:
    """Shows what long work is doing: as a bar on a terminal, and elsewhere as a line a step."""

    def __init__(self) -> None:
        self._bar, self._step = progress(), ""

    def __enter__(self) -> "Steps":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def show(self, step: str, done: float | None = None, *, log: bool = True) -> None:
        if not step:
            return
        if step != self._step:
            self._step = step
            for task in self._bar.task_ids:
                self._bar.remove_task(task)
            self._bar.add_task(plain(step), total=None)
            if log and self._bar.disable:
                note(step)
        if done is not None:
            self._bar.update(self._bar.task_ids[0], total=1, completed=done)
