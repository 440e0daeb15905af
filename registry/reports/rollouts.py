"""A rollout's steps, as its page shows them."""

from typing import NamedTuple

from registry.models import Rollout
from registry.models.rollout import Step


class Stage(NamedTuple):
    percent: float
    state: str  # passed, running, failed, stopped or waiting.
    figures: Step | None
    requests: int


def stages(rollout: Rollout) -> list[Stage]:
    begun, copies = rollout.steps, rollout.shadow.copies
    last = {"promoted": "passed", "rolled_back": "failed"}.get(rollout.state, rollout.state)
    states = ["passed"] * (len(begun) - 1) + [last]
    counts = [copies.answered + copies.errors, *(step.own.requests for step in begun[1:])]
    found = [
        Stage(s.percent, state, s, n) for s, state, n in zip(begun, states, counts, strict=True)
    ]
    return found + [Stage(p, "waiting", None, 0) for p in rollout.options.steps[len(begun) - 1 :]]
