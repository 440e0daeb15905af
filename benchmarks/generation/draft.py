"""One stream of SmolLM2-1.7B with SmolLM2-135M as its draft model, against llama-server."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import CACHE, BenchmarkError, pulled, vinoteca_server
from benchmarks.generation import llama_install, sides
from benchmarks.generation.sides import Side
from benchmarks.generation.work import PLUGIN_CONFIG, REPOSITORY, open_question
from benchmarks.processes import Server
from benchmarks.results.table import Progress, Ratio, Table

LARGE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
TOKENS = 96
DRAFT_TOKENS = 2
OURS, OURS_ALONE = "Vinoteca, with the draft", "Vinoteca alone"
LLAMA, LLAMA_ALONE = "llama-server, with the draft", "llama-server alone"
_TITLE = "SmolLM2-1.7B with a draft, 1 stream"
_HEADINGS = ("Side", *sides.HEADINGS, "Ratio")
_TARGETS = {LLAMA_ALONE: 1.1, LLAMA: None}
_SHORT_TOKENS = 16  # For warming up, and for choosing llama-server's flags.
_ATTENTION = ("--flash-attn on", "--flash-attn off")
_SPECULATION = f"--spec-type draft-simple --spec-draft-n-max {DRAFT_TOKENS}"


def prepare() -> None:
    sides.model()
    _large_model()
    llama_install.build()
    for repository in (REPOSITORY, LARGE):
        llama_install.model(repository)


def compare(*, rounds: int, seconds: int, progress: Progress) -> list[Table]:
    """A round is one answer from each side, on a new topic, so `seconds` plays no part."""
    flags = _fastest_flags(progress)
    with ExitStack() as stack:
        each = {
            OURS: stack.enter_context(_vinoteca(DRAFT_TOKENS)),
            OURS_ALONE: stack.enter_context(_vinoteca(0)),
            LLAMA_ALONE: stack.enter_context(sides.llama(1, flags, LARGE)),
            LLAMA: stack.enter_context(
                sides.llama(1, f"{flags} {_SPECULATION}", LARGE, draft=REPOSITORY)
            ),
        }
        _take_turns(each, range(1), _SHORT_TOKENS, lambda text: None)
        _take_turns(each, range(1, 1 + rounds), TOKENS, progress)
        acceptance = _acceptance(each[OURS])
    read = {name: sum(turn.prompt_tokens for turn in side.turns) for name, side in each.items()}
    if len(set(read.values())) > 1:
        raise BenchmarkError(f"The sides read prompts of different lengths: {read}")
    return [_table(each, acceptance)]


def _large_model() -> Path:
    return pulled.pull("generation-large", LARGE, "--weight_format", "int8")


@contextmanager
def _vinoteca(draft_tokens: int) -> Iterator[Side]:
    settings: dict[str, object] = {"plugin_config": PLUGIN_CONFIG}
    with TemporaryDirectory(dir=CACHE) as data_dir, vinoteca_server.start(Path(data_dir)) as server:
        if draft_tokens:
            pulled.upload(server, sides.model(), {}, "draft")
            vinoteca_server.api(server, "PATCH", "models/draft/", json={"enabled": False})
            settings |= {"draft_model": "draft", "draft_tokens": draft_tokens}
        pulled.upload(server, _large_model(), settings)
        yield sides.served(server, probe=False)


def _fastest_flags(progress: Progress) -> str:
    with ExitStack() as stack:
        tried = {flags: stack.enter_context(sides.llama(1, flags, LARGE)) for flags in _ATTENTION}
        _take_turns(tried, range(1), 2, lambda text: None)
        _take_turns(tried, range(1, 3), _SHORT_TOKENS, progress)
    return max(tried, key=lambda flags: tried[flags].rate)


def _take_turns(each: Mapping[str, Side], numbers: range, tokens: int, progress: Progress) -> None:
    for side in each.values():
        side.tokens = tokens
    sides.alternate(each, [[open_question(number)] for number in numbers], progress)


def _acceptance(side: Side) -> float:
    server = side.process
    assert isinstance(server, Server)
    with server.awake():
        text = server.client.get("/metrics").text
    guessed, accepted = (
        sum(float(line.split()[-1]) for line in text.splitlines() if line.startswith(name))
        for name in ("vinoteca_draft_tokens_total", "vinoteca_draft_accepted_tokens_total")
    )
    if not guessed:
        raise BenchmarkError("Vinoteca did not use the draft model.")
    return accepted / guessed


def _table(each: Mapping[str, Side], acceptance: float) -> Table:
    ours = each[OURS].rate
    rows = [
        (
            f"{name} ({acceptance:.0%} of guesses accepted)" if name == OURS else name,
            *side.cells(),
            "" if name == OURS else f"{ours / side.rate:.2f}",
        )
        for name, side in each.items()
    ]
    turns = {
        name: (side.settings, [t._asdict() for t in side.turns]) for name, side in each.items()
    }
    ratios = [Ratio(_TITLE, name, ours / each[name].rate, goal) for name, goal in _TARGETS.items()]
    return Table(_TITLE, _HEADINGS, rows, turns, ratios)
