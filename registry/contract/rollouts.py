"""Decides from counts whether a rollout goes on, waits or rolls back.

A rollout looks at its counts every second. So it rolls back only for a difference that chance
would give once in ten thousand times, and never for fewer than five requests.
"""

import math
from collections import Counter
from typing import NamedTuple, Self

import msgspec

from registry.contract import latency

_CHANCE = 1e-4
_FEWEST = 5
_MOST_WAITING = 5  # A doubtful step waits for up to this many times `min_requests`.
_FEWEST_FOR_P95 = 20
_UNNOTICED_MS = 2  # A p95 that grows by less is noise, whatever the ratio.


class Options(msgspec.Struct, frozen=True, kw_only=True):
    steps: tuple[float, ...] = (5, 25, 100)
    step_seconds: float = 60
    min_requests: int = 100
    max_error_rate: float = 0.01
    max_p95_ratio: float = 1.5
    min_agreement: float = 0.95


class Counts(msgspec.Struct, frozen=True):
    """One version's requests, without those that failed through the caller's fault."""

    errors: int = 0
    latencies: dict[int, int] = {}  # The successes in each bucket of `latency.BOUNDS`.

    def __add__(self, other: Self) -> "Counts":
        latencies = Counter(self.latencies) + Counter(other.latencies)
        return Counts(self.errors + other.errors, dict(latencies))

    @property
    def successes(self) -> int:
        return sum(self.latencies.values())

    @property
    def requests(self) -> int:
        return self.errors + self.successes

    @property
    def error_rate(self) -> float:
        return self.errors / max(self.requests, 1)

    @property
    def p95_ms(self) -> float | None:
        return latency.percentile_ms(self.latencies, 0.95)


class Copies(NamedTuple):
    """What a shadow has counted."""

    answered: int  # With those whose kind of answer cannot be compared.
    errors: int
    compared: int  # With the errors, which agree in nothing.
    agreed: float  # The sum of the comparisons' scores.
    changed: int


class Decision(NamedTuple):
    enough: bool  # The step has seen enough good requests to go on.
    objection: str = ""  # If set, the rollout rolls back.


def judge_shadow(options: Options, copies: Copies) -> Decision:
    total, compared = copies.answered + copies.errors, copies.compared
    if _too_many(copies.errors, total, options.max_error_rate):
        return Decision(False, f"It failed on {copies.errors} of {total} copies of live requests.")
    agreement = copies.agreed / compared if compared else 1
    out_of_patience = total >= _MOST_WAITING * options.min_requests
    low = agreement < options.min_agreement - 1e-9
    certain = _too_many(round(compared - copies.agreed), compared, 1 - options.min_agreement)
    # Many vectors may each be a little off, though none counts as changed.
    widespread = copies.changed >= _FEWEST or (
        copies.agreed + copies.changed < options.min_agreement * compared
    )
    if low and widespread and (certain or out_of_patience):
        return Decision(
            False,
            f"It agreed with the live version on {agreement:.1%} of {compared} requests, below "
            f"{options.min_agreement:.1%}.",
        )
    doubtful = low or copies.errors > options.max_error_rate * total
    return Decision(out_of_patience or (total >= options.min_requests and not doubtful))


def judge_step(options: Options, own: Counts, live: Counts) -> Decision:
    allowed = min(live.error_rate + options.max_error_rate, 1)
    if _too_many(own.errors, own.requests, allowed):
        return Decision(
            False,
            f"It failed on {own.errors} of {own.requests} requests, where the live version fails "
            f"on {live.error_rate:.1%}.",
        )
    slow = _slow_requests(options, own, live)
    if own.requests >= options.min_requests and _too_many(slow, own.successes, 0.05):
        return Decision(
            False,
            f"Its p95 is {own.p95_ms:g} ms and the live version's {live.p95_ms:g} ms, which is "
            f"over {options.max_p95_ratio:g} times as long.",
        )
    doubtful = own.error_rate > allowed or slow > 0.05 * own.successes
    needed = options.min_requests * (_MOST_WAITING if doubtful else 1)
    return Decision(own.requests >= needed)


def _slow_requests(options: Options, own: Counts, live: Counts) -> int:
    """Those that took longer than the limit on p95. The live p95 is itself only an estimate, so
    the limit follows the highest value that it may well have."""
    if live.successes < _FEWEST_FOR_P95:
        return 0
    share = min(0.95 + 2 * math.sqrt(0.95 * 0.05 / live.successes), 1)
    p95 = latency.percentile_ms(live.latencies, share) or 0
    limit = 1000 * max(p95 * options.max_p95_ratio, p95 + _UNNOTICED_MS)
    return sum(
        n for index, n in own.latencies.items() if index and latency.BOUNDS[index - 1] > limit
    )


def _too_many(count: int, total: int, rate: float) -> bool:
    """Whether chance does not explain `count` of `total` at this rate, by Chernoff's bound."""
    if count < _FEWEST or (seen := count / total) <= rate:
        return False
    if rate <= 0:
        return True
    rest = (1 - seen) * math.log((1 - seen) / (1 - rate)) if seen < 1 else 0
    return total * (seen * math.log(seen / rate) + rest) > -math.log(_CHANCE)
