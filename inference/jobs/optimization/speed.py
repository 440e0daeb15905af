"""Times two models in turns, so that whatever else the machine does hits both alike."""

import time
from collections.abc import Sequence
from itertools import cycle
from statistics import median

from inference.engine.interfaces import Loaded
from inference.jobs.evaluation.running import outcome
from inference.quality.answers.texts import Generated
from registry.contract.examples import Example

_ROUNDS, _TURN_SECONDS = 7, 0.2


async def speedup(original: Loaded, variant: Loaded, examples: Sequence[Example]) -> float:
    """How many times as fast the variant answers one request at a time."""
    ratios, supply = [], cycle(examples)
    for _ in range(_ROUNDS):
        turn, before, deadline = list[Example](), 0.0, time.monotonic() + _TURN_SECONDS
        while time.monotonic() < deadline:
            turn.append(next(supply))
            before += await _cost(original, turn[-1])
        after = sum([await _cost(variant, example) for example in turn])
        ratios.append(before / after if after else 0)
    return round(median(ratios), 2)


async def _cost(model: Loaded, example: Example) -> float:
    """A text counts by the token, since a shorter answer is no gain."""
    answer, seconds, _ = await outcome(model, example)
    return seconds / max(1, len(answer.tokens) if isinstance(answer, Generated) else 1)
