"""Prompt lookup gives the same answers, in fewer steps."""

import random

import pytest

from inference.engine.text.types import Delta
from inference.kinds.generation.grammar import tags
from registry.contract.serving import Settings
from registry.contract.validation import check_settings
from registry.errors import BadSetting
from tests import language_models
from tests.kinds.test_plain_pipeline import answer, order, run, start

# Rounding depends on how many tokens a step reads, and could tip a near tie.
EXACT = {"KV_CACHE_PRECISION": "f32", "INFERENCE_PRECISION_HINT": "f32"}
WORDS = [f" w{number}" for number in range(20)]


def pair(path, **settings):
    return [start(path, prompt_lookup=on, plugin_config=EXACT, **settings) for on in (False, True)]


@pytest.fixture(scope="module")
def babblers(tmp_path_factory):
    """A step has room for two guesses and a half."""
    path = language_models.babbler(tmp_path_factory.mktemp("lookup") / "m.gguf")
    return pair(path, max_num_batched_tokens=15)


@pytest.fixture(scope="module")
def parrots(tmp_path_factory):
    path = tmp_path_factory.mktemp("lookup") / "m.gguf"
    return pair(language_models.parrot(path, {"count": WORDS}, ""), num_assistant_tokens=6)


def copying(scheduler, **sampling):
    """The prompt holds the whole answer, its end, and more."""
    pieces = {piece: token for token, piece in scheduler._vocabulary.pieces.items()}
    cue, end = (scheduler._vocabulary.encode(text, False) for text in ("[count]", "<|im_end|>"))
    words = [pieces[word.encode()] for word in WORDS]
    return run(scheduler, order(1, [*cue, *words, *end, *words, *cue], **sampling))


@pytest.mark.parametrize(
    ("sampling", "expected"),
    [
        ({}, ("".join(WORDS), "stop", 21)),
        ({"max_tokens": 11}, ("".join(WORDS[:11]), "length", 11)),
        ({"stop": ("9 w1",)}, ("".join(WORDS[:9]) + " w", "stop", 11)),
    ],
)
def test_a_copy_comes_several_tokens_a_step_and_ends_inside_a_guess(parrots, sampling, expected):
    plain, guessed = (copying(scheduler, **sampling) for scheduler in parrots)
    assert answer(plain) == answer(guessed) == expected
    assert len(guessed) * 2 < len(plain)


@pytest.mark.parametrize(
    "sampling",
    [
        {},
        {"temperature": 0.3, "seed": 1, "repetition_penalty": 1.05},
        {"grammar": tags.ebnf('root ::= ("abc" | "the ")+')},
    ],
)
def test_more_streams_than_a_step_holds_guesses_for_answer_the_same(babblers, sampling):
    orders = [order(n, f"{n}abc the " * (n + 1), max_tokens=50 + n, **sampling) for n in range(5)]
    plain, guessed = (run(scheduler, *orders) for scheduler in babblers)
    for number in range(5):
        one, other = ([p for p in pieces if p.id == number] for pieces in (plain, guessed))
        assert answer(one) == answer(other)


@pytest.mark.parametrize("field", ["best_of", "min_tokens"])
def test_what_it_rules_out_fails_that_request_alone(babblers, field):
    failed, *others = run(babblers[1], order(1, **{field: 2}), order(2, max_tokens=3))
    assert (failed.id, failed.param) == (1, field) and "prompt_lookup" in failed.message
    assert all(isinstance(piece, Delta) for piece in others) and answer(others)[2] == 3


def test_a_guess_must_fit_a_step():
    check_settings(Settings(max_num_batched_tokens=5))
    check_settings(Settings(prompt_lookup=True, max_num_batched_tokens=6))
    with pytest.raises(BadSetting, match="fewer than max_num_batched_tokens, which is 5") as error:
        check_settings(Settings(prompt_lookup=True, max_num_batched_tokens=5))
    assert error.value.field == "num_assistant_tokens"


def test_it_needs_a_cache_that_grows():
    with pytest.raises(BadSetting, match="Set cache_size to 0"):
        check_settings(Settings(prompt_lookup=True, cache_size=1))


def test_a_lone_greedy_answer_does_not_change_over_the_turns_of_a_chat(babblers):
    """Each prompt takes several steps, and begins with what the prefix cache holds."""
    numbers, prompt, steps = random.Random(0), [], [0, 0]
    for turn in range(24):
        phrase = numbers.choices(range(256), k=numbers.randrange(1, 15))
        prompt = [*(prompt if turn % 4 else []), *phrase * 3]
        plain, guessed = (run(each, order(1, prompt, max_tokens=40)) for each in babblers)
        assert answer(plain) == answer(guessed)
        steps = [steps[0] + len(plain), steps[1] + len(guessed)]
    assert steps[1] < steps[0]
