"""Varies one knob at a time, then compares the leader with the baseline in alternating rounds.

The search keeps no state. Each decision is made anew from the trials so far.
"""

from collections.abc import Sequence
from statistics import median

from msgspec.structs import astuple, replace

from registry.tuning.knobs import Space, difference, knobs
from registry.tuning.records import LATENCY, Changes, Plan, Point, Trial, TuningOptions, Verdict

MARGIN = 1.05
ROUNDS = 3
_STEP_MARGIN = 1.03  # A smaller gain counts as noise, and would add a needless change.
_PASSES = 2
_SEARCH_SHARE = 0.5  # The search gets at least this share of the budget, before the rounds.


def next_step(space: Space, trials: Sequence[Trial]) -> Plan | Verdict:
    """The first trial, the baseline, must not have failed."""
    options = space.options
    if not trials:
        return Plan({}, _client_counts(options))
    rechecks = [trial for trial in trials if trial.recheck]
    leader, untried = _replay(space, [trial for trial in trials if not trial.recheck])
    if untried is not None and not rechecks and _has_time(options, trials):
        return Plan(untried, _client_counts(options))

    ending = " The budget ended before all were tried." if untried is not None else ""
    if not _within(options, best_point(options, leader)):
        lowest = min(point.p99_ms for trial in trials for point in trial.points)
        return Verdict(
            f"No settings kept p99 under {options.p99_ms:g} ms; the lowest was "
            f"{_rounded(lowest)} ms. Keep the current ones, or raise the limit.{ending}"
        )
    if not leader.changes or _gain(options, leader, trials[0]) < MARGIN:
        return Verdict(
            f"Keep the current settings: no others were {MARGIN - 1:.0%} better.{ending}"
        )
    if failed := next((trial for trial in rechecks if trial.error), None):
        return Verdict(f"Keep the current settings: a repeated trial failed. {failed.error}")
    if len(rechecks) < 2 * ROUNDS:
        # Run the leader, the baseline twice, the leader twice and so on, so drift favours neither.
        again = trials[0] if len(rechecks) % 4 in (1, 2) else leader
        best = best_point(options, again).clients
        fewer = [count for count in _client_counts(options) if count < best][-1:]
        return Plan(again.changes, (*fewer, best), recheck=True)
    verdict = _judge(options, leader.changes, rechecks)
    return replace(verdict, summary=verdict.summary + ending)


def best_point(options: TuningOptions, trial: Trial) -> Point:
    """The measurement that the trial is judged by."""
    if options.goal == LATENCY:
        return trial.points[-1]
    if within := [point for point in trial.points if _within(options, point)]:
        return max(within, key=lambda point: point.requests_per_second)
    return min(trial.points, key=lambda point: point.p99_ms)


def is_exhausted(options: TuningOptions, points: Sequence[Point]) -> bool:
    """Whether more clients would be a waste of time: past the limit, or twice with no gain."""
    rates = [point.requests_per_second for point in points]
    flat = len(rates) > 2 and max(rates[-2:]) < max(rates[:-2]) * _STEP_MARGIN
    # One stall can put a point over the limit, so it takes two such points, or a median over it.
    over = [point for point in points[-2:] if not _within(options, point)]
    far = options.p99_ms is not None and points[-1].p50_ms > options.p99_ms
    return flat or far or len(over) == 2


def _client_counts(options: TuningOptions) -> tuple[int, ...]:
    doublings = range(0 if options.goal == LATENCY else (options.clients - 1).bit_length())
    return (*(1 << power for power in doublings), options.clients)


def _within(options: TuningOptions, point: Point) -> bool:
    return options.p99_ms is None or point.p99_ms <= options.p99_ms


def _gain(options: TuningOptions, trial: Trial, other: Trial) -> float:
    """How many times better `trial` is than `other`."""
    ours, theirs = best_point(options, trial), best_point(options, other)
    if options.goal == LATENCY:
        return theirs.p50_ms / ours.p50_ms
    if _within(options, ours) and _within(options, theirs):
        return ours.requests_per_second / theirs.requests_per_second
    return min(p.p99_ms for p in other.points) / min(p.p99_ms for p in trial.points)


def _overtakes(options: TuningOptions, trial: Trial, leader: Trial) -> bool:
    """A trial that meets the p99 limit beats a leader that misses it, however narrowly."""
    ours, theirs = (_within(options, best_point(options, each)) for each in (trial, leader))
    return (ours and not theirs) or _gain(options, trial, leader) >= _STEP_MARGIN


def _replay(space: Space, trials: Sequence[Trial]) -> tuple[Trial, Changes | None]:
    """Replays the search. Returns the leader, and what is to be tried next."""
    leader = trials[0]
    for knob in knobs(space) * _PASSES:
        for settings in knob(space, replace(space.baseline, **leader.changes)):
            changes = difference(space.baseline, settings)
            trial = next((each for each in trials if each.changes == changes), None)
            if trial is None:
                return leader, changes
            if not trial.error and _overtakes(space.options, trial, leader):
                leader = trial
    return leader, None


def _has_time(options: TuningOptions, trials: Sequence[Trial]) -> bool:
    """However small the budget, one candidate is tried."""
    usual, spent = median(t.seconds for t in trials), sum(t.seconds for t in trials)
    budget = options.budget_seconds
    allowed = max(budget - 2 * ROUNDS * usual, budget * _SEARCH_SHARE)
    return len(trials) == 1 or spent + usual <= allowed


def _judge(options: TuningOptions, changes: Changes, rechecks: Sequence[Trial]) -> Verdict:
    """The p99 limit applies to the rounds' median, since one stall can decide a round's p99."""
    ours, theirs = [t for t in rechecks if t.changes], [t for t in rechecks if not t.changes]
    new, old = best_point(options, _medians(ours)), best_point(options, _medians(theirs))
    if options.goal == LATENCY:
        measure, sign = "p50_ms", -1
        text = f"cuts the median latency from {_rounded(old.p50_ms)} to {_rounded(new.p50_ms)} ms"
    elif not _within(options, old):
        measure, sign = "p99_ms", -1
        text = f"meets the limit: its p99 is {_rounded(new.p99_ms)} ms, not {_rounded(old.p99_ms)}"
    else:
        measure, sign = "requests_per_second", 1
        before, after = _rounded(old.requests_per_second), _rounded(new.requests_per_second)
        text = f"raises throughput from {before} to {after} requests a second"
    rounds = zip(_at(ours, new.clients), _at(theirs, old.clients), strict=False)
    gains = [(getattr(a, measure) / getattr(b, measure)) ** sign for a, b in rounds]
    if (
        len(gains) < ROUNDS
        or min(gains) <= 1
        or median(gains) < MARGIN
        or not _within(options, new)
    ):
        return Verdict("Keep the current settings: the leader's gain did not hold when repeated.")
    return Verdict(f"The winner {text}, and led in each of {ROUNDS} further rounds.", changes)


def _at(trials: Sequence[Trial], clients: int) -> list[Point]:
    return [point for trial in trials for point in trial.points if point.clients == clients]


def _medians(trials: Sequence[Trial]) -> Trial:
    """For each number of clients, the median of each figure."""
    points = []
    for clients in sorted({point.clients for trial in trials for point in trial.points}):
        _, *figures = zip(*map(astuple, _at(trials, clients)), strict=True)
        points.append(Point(clients, *map(median, figures)))
    return replace(trials[0], points=tuple(points))


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
