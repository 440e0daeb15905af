"""The search's decisions, on figures that a table gives."""

import numpy as np
import pytest
from msgspec.structs import replace

from inference.jobs.tuning.agreement import Answers, disagreement
from registry.contract.serving import Settings
from registry.contract.specs import GenerationMetadata
from registry.contract.validation import check_settings
from registry.errors import BadSetting
from registry.tuning.knobs import Space, describe
from registry.tuning.options import make_options
from registry.tuning.records import Plan, Point, Trial, TuningOptions
from registry.tuning.search import is_exhausted, next_step
from tests.registry.conftest import INFO

LATENCY = TuningOptions(goal="latency", clients=1)
THROUGHPUT = TuningOptions(goal="throughput", clients=64, p99_ms=50)
BASELINE, STREAMS = "the baseline", "pinning off, streams 4"


def search(order, figures, info=INFO, devices=("CPU",), **settings):
    """`figures` has, for a trial's description, its (rate, ms) or error, or a list of those."""
    space = Space(order, Settings(**settings), replace(info, batchable=True), devices, cores=4)
    trials, tried = [], []
    while isinstance(step := next_step(space, trials), Plan):
        check_settings(replace(space.baseline, **step.changes))
        label = describe(space.baseline, step.changes)
        found = figures.get(label, (100, 10))
        if isinstance(found, list):
            found = found[min(tried.count(label), len(found) - 1)]
        trial = Trial(changes=step.changes, recheck=step.recheck, seconds=1)
        if isinstance(found, str):
            trials.append(replace(trial, error=found))
        else:
            trials.append(replace(trial, points=(Point(step.clients[-1], *found, found[1]),)))
        tried.append(label)
    return step, tried


@pytest.mark.parametrize(
    ("order", "figures", "winner", "words"),
    [
        (LATENCY, {}, None, "no others were 5% better"),
        (LATENCY, {"threads 2": (100, 9.6)}, None, "no others were 5% better"),
        (LATENCY, {"threads 2": (100, 8)}, "threads 2", "from 10 to 8 ms"),
        (LATENCY, {"threads 2": (100, 8), "threads 1": (100, 7.9)}, "threads 2", "8 ms"),
        (LATENCY, {"threads 2": "It differs.", "threads 1": (100, 9)}, "threads 1", "9 ms"),
        (LATENCY, {"threads 2": [(100, 5), (100, 9.9)]}, None, "did not hold"),
        (LATENCY, {"threads 2": [(100, 5), (100, 5), (100, 11), (100, 5)]}, None, "did not hold"),
        (LATENCY, {BASELINE: [(100, 20), (100, 10)]}, None, "did not hold"),
        (LATENCY, {"threads 2": [(100, 5), "It crashed."]}, None, "It crashed."),
        (THROUGHPUT, {STREAMS: (200, 49)}, STREAMS, "from 100 to 200 requests"),
        (THROUGHPUT, {STREAMS: [(200, 9), (150, 99), (200, 9)]}, STREAMS, "to 200 requests"),
        (THROUGHPUT, {STREAMS: (200, 51)}, None, "no others"),
        (THROUGHPUT, {STREAMS: [(200, 49), (200, 51)]}, None, "did not hold"),
        (replace(THROUGHPUT, p99_ms=5), {STREAMS: (50, 4)}, STREAMS, "meets the limit"),
        (replace(THROUGHPUT, p99_ms=5), {STREAMS: (200, 6)}, None, "the lowest was 6 ms"),
        (replace(THROUGHPUT, p99_ms=5), {STREAMS: (200, 9.9)}, None, "the lowest was 9.9 ms"),
        (
            replace(THROUGHPUT, p99_ms=5),
            {"pinning off, streams 2": (50, 5.05), STREAMS: (50, 4.95)},
            STREAMS,
            "meets the limit",
        ),
        (
            THROUGHPUT,
            {STREAMS: (200, 9), f"batch size 8, {STREAMS}": (300, 9)},
            f"batch size 8, {STREAMS}",
            "to 300 requests",
        ),
        (replace(LATENCY, budget_seconds=1), {"threads 2": (100, 1)}, None, "budget ended"),
    ],
)
def test_only_a_clear_and_repeated_gain_wins(order, figures, winner, words):
    verdict, _ = search(order, figures)
    assert (verdict.winner and describe(Settings(), verdict.winner)) == winner
    assert words in verdict.summary


def test_the_leader_and_the_baseline_take_turns():
    _, tried = search(LATENCY, {(leader := "threads 2"): (100, 5)})
    assert tried[-6:] == [leader, BASELINE, BASELINE, leader, leader, BASELINE]


def test_each_kind_of_model_has_its_knobs():
    assert search(THROUGHPUT, {}, devices=("CPU", "GPU"))[1] == [
        *(BASELINE, "device GPU", "pinning off, streams 2", STREAMS),
        *("batch size 8", "batch size 128", "batch size 1"),
        *("threads 3", "threads 2", "threads 1", "infer slots 2"),
    ]
    language = replace(INFO, generation=GenerationMetadata(context_length=99, stop_token_ids=()))
    assert search(THROUGHPUT, {}, language, plugin_config={"KV_CACHE_PRECISION": "u8"})[1] == [
        *(BASELINE, "KV cache f16", "threads 3", "threads 2", "threads 1"),
        *("tokens per step 1024", "sequences 16"),
    ]


def test_a_prompt_leaves_room_for_the_whole_answer():
    language = replace(
        INFO,
        kind="generation",
        generation=GenerationMetadata(context_length=64, stop_token_ids=()),
    )
    assert make_options(language).tokens == 32
    with pytest.raises(BadSetting, match="at most 32"):
        make_options(language, tokens=33)


def test_a_winner_keeps_the_properties_that_were_not_tuned():
    own = {"INFERENCE_PRECISION_HINT": "f32"}
    verdict, _ = search(LATENCY, {"threads 2": (100, 5)}, plugin_config=own)
    assert verdict.winner == {"plugin_config": own | {"INFERENCE_NUM_THREADS": 2}}


@pytest.mark.parametrize(
    ("curve", "ends"),
    [
        ([(10, 1, 2), (20, 1, 2), (20, 2, 4)], False),
        ([(20, 1, 2), (20, 2, 4), (19, 4, 8)], True),
        ([(10, 1, 2), (20, 1, 60)], False),
        ([(10, 1, 60), (20, 1, 60)], True),
        ([(10, 55, 60)], True),
    ],
)
def test_a_curve_ends_past_the_limit_or_when_it_is_flat(curve, ends):
    assert is_exhausted(THROUGHPUT, [Point(1, *each) for each in curve]) == ends


@pytest.mark.parametrize(
    ("old", "new", "precision", "fault"),
    [
        ([100.0, 0.0], [100.0, 0.05], "f32", ""),
        ([100.0, 0.0], [100.0, 0.5], "f32", "by 0.5, where 0.1 is allowed"),
        ([100.0, 0.0], [100.0, 0.5], "f16", ""),
        ([100.0, 0.0], [100.0, 6.0], "bf16", "by 6"),
        ([1.0, np.nan], [1.0, np.nan], "f32", ""),
        ([1.0, 2.0], [1.0, np.nan], "f32", "finite"),
        ([1.0, np.inf], [1.0, 2.0], "f32", "finite"),
        ([1000], [1001], "f16", "exact"),
        ([1.0], [1.0, 1.0], "f32", "shape"),
        (" 12, 13", " 12, 13", "", ""),
        (" 12, 13", " 12, 14", "", "greedy answer"),
    ],
)
def test_outputs_must_agree_as_nearly_as_their_precision_allows(old, new, precision, fault):
    old, new = (each if isinstance(each, str) else [np.array(each)] for each in (old, new))
    found = disagreement(Answers([old], "f32"), Answers([new], precision))
    assert fault in found if fault else not found


@pytest.mark.parametrize(("fastest", "length"), [("draft length 4", 4), ("draft length none", 0)])
def test_a_drafts_length_is_chosen_or_none(fastest, length):
    info = replace(INFO, generation=GenerationMetadata(context_length=99, stop_token_ids=()))
    verdict, _ = search(LATENCY, {fastest: (100, 5)}, info, draft_model="/small")
    assert verdict.winner == {"draft_tokens": length}
    assert not any("draft" in label for label in search(LATENCY, {}, info)[1])
