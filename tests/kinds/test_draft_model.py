"""A draft model gives the same answers, in fewer steps. All is in FP32, so that rounding cannot
tip a near tie."""

import random
import shutil

import pytest
from msgspec.structs import replace

from inference.engine.check import check_model_files
from inference.engine.errors import LoadError
from inference.engine.runtime import ov
from inference.kinds.generation.decoding.scheduler import Scheduler
from inference.kinds.generation.grammar import tags
from inference.kinds.generation.messages import Cancel
from inference.kinds.generation.metadata import read_metadata
from inference.kinds.generation.vocabulary import load_vocabulary
from tests import language_models, models
from tests.kinds.test_plain_pipeline import answer, order, run, start
from tests.kinds.test_prompt_lookup import EXACT
from tests.language_models import BYTES, END, MARKERS, START

pytestmark = pytest.mark.full

STEP = 15  # Most prompts here take several steps of the ordinary pipeline.


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return language_models.babbler(tmp_path_factory.mktemp("model") / "m.gguf", context=4096)


@pytest.fixture(scope="module")
def draft(tmp_path_factory):
    return language_models.drafter(tmp_path_factory.mktemp("draft") / "ir")


def scheduler(model, **settings):
    """A tenth of its tokens end an answer, so that the draft often guesses an end wrongly."""
    source = models.source(model, plugin_config=EXACT, max_num_batched_tokens=STEP, **settings)
    vocabulary = load_vocabulary(source)
    metadata = read_metadata(source, vocabulary)[0]
    stops = (*metadata.stop_token_ids, *range(0, 250, 10))
    opened = Scheduler(source, replace(metadata, stop_token_ids=stops), vocabulary)
    opened.warm_up()
    return opened


@pytest.fixture(scope="module")
def plain(model):
    return scheduler(model)


@pytest.fixture(scope="module")
def drafted(model, draft):
    return scheduler(model, draft_model=str(draft), draft_tokens=3)


def prompts(count, seed):
    """Most go on from the one before, as in a chat, and so meet the prefix cache."""
    numbers, prompt = random.Random(seed), []
    for index in range(count):
        kept = prompt if index % 4 else []
        yield (prompt := kept + numbers.choices(range(256), k=numbers.randrange(1, 40)))


def guessed(scheduler):
    return scheduler.usage().guessed_tokens


@pytest.mark.parametrize(
    "sampling",
    [
        {},
        {"ignore_eos": True},
        {"ignore_eos": True, "max_tokens": 7},
        {"ignore_eos": True, "stop": ("a", "b", "c")},
        {"repetition_penalty": 1.5},
        {"frequency_penalty": 1.0, "presence_penalty": 0.5},
    ],
)
def test_a_lone_greedy_answer_is_guessed_and_does_not_change(plain, drafted, sampling):
    before = drafted.usage()
    for prompt in prompts(16, str(sampling)):
        command = order(1, prompt, **{"max_tokens": 30} | sampling)
        assert answer(run(drafted, command)) == answer(run(plain, command))
    after = drafted.usage()
    accepted = after.accepted_tokens - before.accepted_tokens
    assert 0 < accepted < after.guessed_tokens - before.guessed_tokens
    assert (after.sequences, after.used_bytes) == (0, 0)


@pytest.mark.parametrize(
    "sampling",
    [
        {"temperature": 1.0, "top_k": 2, "seed": 1},
        {"min_tokens": 12},
        {"logprobs": True, "echo": True},
        {"best_of": 2},
        {"n": 2},
        {"grammar": tags.ebnf('root ::= ("abc" | "the ")+')},
        {"prompt": [1, 2, 3] * 700, "ignore_eos": True},
    ],
)
def test_any_other_request_is_answered_without_the_draft(plain, drafted, sampling):
    before, command = guessed(drafted), order(1, **{"max_tokens": 20} | sampling)
    assert answer(run(drafted, command)) == answer(run(plain, command))
    assert guessed(drafted) == before


def test_requests_that_arrive_during_a_guessed_answer_change_nothing(plain, drafted):
    first, *later = (
        order(n, prompt, max_tokens=40, ignore_eos=True) for n, prompt in enumerate(prompts(5, 0))
    )
    before = guessed(drafted)
    drafted.handle_command(first)
    pieces = drafted.step() + drafted.step()
    assert guessed(drafted) == before + 3
    for command in later:
        drafted.handle_command(command)
    pieces += drafted.step()
    assert drafted.usage().sequences > 1
    pieces += run(drafted)
    for command in (first, *later):
        assert answer([p for p in pieces if p.id == command.id]) == answer(run(plain, command))


@pytest.mark.parametrize("at_once", [False, True])
def test_a_cancelled_answer_leaves_nothing_behind(plain, drafted, at_once):
    for steps, prompt in enumerate(prompts(6, at_once)):
        drafted.handle_command(order(1, prompt, ignore_eos=True))
        for _ in range(steps):
            drafted.step()
        drafted.handle_command(Cancel(1))
        assert at_once or not run(drafted)
        command = order(2, prompt, max_tokens=20, ignore_eos=True)
        assert answer(run(drafted, command)) == answer(run(plain, command))


def test_a_perfect_draft_has_every_guess_accepted(draft):
    opened = start(draft / "openvino_model.xml", draft_model=str(draft), plugin_config=EXACT)
    opened.warm_up()
    assert opened.usage().draft.acceptance is None
    run(opened, order(1, max_tokens=12, ignore_eos=True))
    usage = opened.usage()  # The steps give 1, 3, 3, 3 and 2 tokens.
    assert (usage.guessed_tokens, usage.accepted_tokens, usage.draft.acceptance) == (6, 6, 100)


def test_prompt_lookup_takes_what_the_draft_does_not(model, draft, plain):
    both = scheduler(model, draft_model=str(draft), prompt_lookup=True)
    for sampling in ({}, {"n": 2}):
        command = order(1, "abc the " * 5, max_tokens=20, ignore_eos=True, **sampling)
        ours, theirs = ([p for p in run(each, command) if not p.choice] for each in (both, plain))
        assert answer(ours) == answer(theirs)
    assert guessed(both)


def test_a_length_of_zero_loads_no_draft(model):
    assert start(model, draft_model="/missing", draft_tokens=0).usage().draft is None


def other_tokens(folder, draft):
    tokens = [*BYTES, b"ab", START, END, *MARKERS]
    tokens[65], tokens[66] = tokens[66], tokens[65]
    return language_models.drafter(folder, tokens=tokens) / "openvino_model.xml"


def more_tokens(folder, draft):
    tokens = [*BYTES, b"ab", START, END, *MARKERS, b"abc"]
    return language_models.drafter(folder, tokens=tokens) / "openvino_model.xml"


def gguf(folder, draft):
    folder.mkdir()
    return language_models.babbler(folder / "m.gguf")


def another_graph(folder, draft):
    shutil.copytree(draft, folder)
    ov.save_model(models.adder(1), folder / "openvino_model.xml")
    return folder / "openvino_model.xml"


def damaged(folder, draft):
    (shutil.copytree(draft, folder) / "openvino_model.xml").write_text("<net")
    return folder / "openvino_model.xml"


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (other_tokens, "its token 65 is 'B', and this model's is 'A'"),
        (more_tokens, r"it has \d+ tokens, and this model has \d+"),
        (gguf, "only as OpenVINO IR"),
        (another_graph, "not a language model"),
        (damaged, "openvino_model.xml"),
    ],
)
def test_a_named_draft_that_does_not_fit_fails_the_check(model, draft, tmp_path, make, words):
    unfit = models.source(make(tmp_path / "unfit", draft))
    source = replace(models.source(model, draft_model="small"), draft=unfit)
    with pytest.raises(LoadError, match=f"'small' cannot be this model's draft_model.*{words}"):
        check_model_files(source, lambda step: None)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"draft_model": "small"}, "No model of that name has a live version"),
        ({"draft_model": "/missing"}, "Its files are not there"),
        ({"draft_device": "NPU"}, "its device is NPU"),
        ({"draft_device": "GPU.9"}, "GPU.9"),
        ({"plugin_config": {"ATTENTION_BACKEND": "SDPA"}}, "needs continuous batching"),
    ],
)
def test_an_absent_draft_or_a_graphs_only_warns(model, draft, settings, words):
    warning = models.inspect(model, **{"draft_model": str(draft)} | settings).warning
    assert "It runs without its draft model" in warning and words in warning
