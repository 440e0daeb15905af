"""Simulated rollouts."""

from bisect import bisect_left
from collections import Counter

import numpy as np
import pytest

from registry.contract.latency import BOUNDS
from registry.contract.rollouts import Copies, Counts, Options, judge_shadow, judge_step
from registry.models.rollout import Step
from registry.services.rollout_progress import latest_live


def traffic(random, count, ms, error_rate):
    """Latencies have a wide spread, and one in fifty is a pause ten times as long."""
    errors = int(random.binomial(count, error_rate))
    times = random.lognormal(np.log(ms * 1000), 0.6, count - errors)
    times *= np.where(random.random(len(times)) < 0.02, 10, 1)
    return Counts(errors, dict(Counter(bisect_left(BOUNDS, each) for each in times)))


def roll_out(seed, options, slower=1, errors=0.002, live_errors=0.002):
    """Returns the objection, if any. It is judged after each 100 requests."""
    random = np.random.default_rng(seed)
    steps = [Step(0, live=traffic(random, options.min_requests, 20, live_errors))]
    for percent in options.steps:
        steps.append(Step(percent))
        while True:
            load, share = random.lognormal(0, 0.2), int(random.binomial(100, percent / 100))
            own = steps[-1].own + traffic(random, share, 20 * load * slower, errors)
            live = steps[-1].live + traffic(random, 100 - share, 20 * load, live_errors)
            steps[-1] = Step(percent, own, live)
            enough, objection = judge_step(options, own, latest_live(steps, options.min_requests))
            if objection:
                return objection
            if enough:
                break
    return ""


@pytest.mark.parametrize("min_requests", [10, 100])
def test_of_100_rollouts_of_an_equal_version_at_most_2_roll_back(min_requests):
    options = Options(min_requests=min_requests)
    assert sum(bool(roll_out(seed, options)) for seed in range(100)) <= 2


@pytest.mark.parametrize(
    ("worse", "words"), [({"slower": 3}, "Its p95 is"), ({"errors": 0.1}, "It failed on")]
)
def test_a_worse_version_is_always_rolled_back(worse, words):
    assert all(words in roll_out(seed, Options(), **worse) for seed in range(30))


def test_errors_that_the_live_version_has_too_are_not_its_fault():
    assert not any(roll_out(seed, Options(), errors=0.1, live_errors=0.1) for seed in range(30))


def test_a_few_unlucky_requests_decide_nothing():
    options = Options(min_requests=3)
    assert judge_step(options, Counts(4), Counts(0, {20: 100})) == (False, "")
    assert judge_shadow(options, Copies(4, 0, 4, 0, 4)) == (False, "")
    assert (
        "agreed with the live version on 0.0% of 5"
        in judge_shadow(options, Copies(5, 0, 5, 0, 5))[1]
    )


def test_a_doubtful_agreement_is_watched_for_longer_and_then_decided():
    options = Options()
    assert judge_shadow(options, Copies(100, 0, 100, 95, 5)) == (True, "")
    assert judge_shadow(options, Copies(100, 0, 100, 93, 7)) == (False, "")
    assert "93.0% of 500" in judge_shadow(options, Copies(500, 0, 500, 465, 35)).objection
    assert judge_shadow(Options(min_agreement=0.999), Copies(500, 0, 500, 496, 0)).objection
