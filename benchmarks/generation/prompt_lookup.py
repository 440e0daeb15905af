"""One stream with prompt lookup on and off, on work that copies its prompt and work that cannot."""

from collections.abc import Callable

from benchmarks.generation import sides
from benchmarks.generation.work import open_question
from benchmarks.results.table import Progress, Table

_HEADINGS = ("Task", "Lookup", *sides.HEADINGS, "Tokens a chunk", "Same answers", "Ratio")
_TURNS_IN_A_ROUND = 2
# Longer than an answer, so that all of the answer is a copy.
_NOTE = (
    "The harvest began on a cold morning in September, when fog still lay over the lower fields. "
    "Twelve pickers worked along the eastern slope, and a tractor carried their baskets to the "
    "press. By noon the wind had turned, so the foreman sent half of them to cover the young vines "
    "near the river. The cellar master tasted the first juice, wrote down its sugar, and asked for "
    "two more barrels from the village. Rain came at four and stopped everything for an hour. "
    "Afterwards the road was too soft for the tractor, and the last loads went down on a cart that "
    "a neighbour had lent. Supper was served late in the barn, where the owner thanked everyone "
    "and promised an easier day tomorrow."
)
# The number comes first, so that the prefix cache holds only the system message.
_TASKS: dict[str, Callable[[int], str]] = {
    "Editing": lambda n: (
        f"Text {n}:\n{_NOTE}\n\nRepeat the text, and correct any spelling mistakes."
    ),
    "Open chat": open_question,
}


def prepare() -> None:
    sides.model()


def compare(*, rounds: int, seconds: int, progress: Progress) -> list[Table]:
    """A turn is a number of tokens, so `seconds` plays no part."""
    rows, turns = [], {}
    with sides.vinoteca() as off, sides.vinoteca(prompt_lookup=True) as on:
        each = {"off": off, "on": on}
        for task, question in _TASKS.items():
            questions = [[question(n)] for n in range(1 + rounds * _TURNS_IN_A_ROUND)]
            sides.alternate(each, questions[:1], lambda text: None)
            sides.alternate(each, questions[1:], progress)
            pairs = list(zip(off.turns, on.turns, strict=True))
            same = sum(one.first_answer == other.first_answer for one, other in pairs)
            against_off = f"{same} of {len(pairs)}", f"{on.rate / off.rate:.2f}"
            for name, side in each.items():
                # A chunk is sent for each step, so this shows how often guesses are right.
                size = sum(t.tokens for t in side.turns) / sum(t.chunks for t in side.turns)
                last = against_off if side is on else ("", "")
                rows.append((task, name, *side.cells(), f"{size:.2f}", *last))
                turns[f"{task}, {name}"] = [turn._asdict() for turn in side.turns]
    return [Table("Prompt lookup, 1 stream", _HEADINGS, rows, turns)]
