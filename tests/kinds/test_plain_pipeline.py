"""Language models as they run on an NPU. Where there is none, the same pipeline runs on the CPU."""

import pytest

from inference.engine import machine
from inference.engine.errors import LoadError
from inference.engine.runtime import genai
from inference.engine.text.types import Delta, Sampling
from inference.kinds.generation.decoding.scheduler import Scheduler
from inference.kinds.generation.grammar import tags
from inference.kinds.generation.messages import Cancel, Failed, Generate
from inference.kinds.generation.metadata import read_metadata
from inference.kinds.generation.vocabulary import load_vocabulary
from tests import language_models, models
from tests.engine.test_devices import on, require

SCRIPTS = {"hello": ["Hello", ",", " wor", "ld", "!"]}


@pytest.fixture(scope="module")
def parrot(tmp_path_factory):
    return language_models.parrot(tmp_path_factory.mktemp("plain") / "m.gguf", SCRIPTS, "")


def start(path, **settings):
    source = models.source(path, **settings)
    vocabulary = load_vocabulary(source)
    return Scheduler(source, read_metadata(source, vocabulary)[0], vocabulary)


@pytest.fixture(scope="module")
def npu(parrot):
    real, asked = genai().LLMPipeline, {}

    def on_cpu(model, device, **properties):
        asked.update(properties, device=device)
        return real(model, "CPU", ATTENTION_BACKEND="SDPA")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(machine, "present_devices", lambda: {"CPU": "", "NPU": ""})
        patch.setattr(genai(), "LLMPipeline", on_cpu)
        scheduler = start(parrot, target_device="AUTO:NPU,CPU", max_prompt_len=64)
    scheduler.warm_up()
    scheduler.asked = asked
    return scheduler


def order(number, prompt="[hello]", grammar=None, **sampling):
    return Generate(number, [prompt], Sampling(**{"temperature": 0, **sampling}), grammar)


def run(scheduler, *orders):
    events = [event for each in orders for event in scheduler.handle_command(each)]
    while scheduler.busy:
        events += scheduler.step()
    return [event for event in events if isinstance(event, Delta | Failed)]


def answer(pieces):
    return "".join(piece.text for piece in pieces), pieces[-1].finish_reason, pieces[-1].tokens


def test_it_is_compiled_for_its_prompt_limit_into_the_cache(npu):
    assert (npu.device, npu.metadata.prompt_length, npu.metadata.context_length) == (
        "NPU",
        64,
        1088,
    )
    lengths = {"device": "NPU", "MAX_PROMPT_LEN": 64, "MIN_RESPONSE_LEN": 1024}
    assert npu.asked == lengths | {"CACHE_DIR": npu.asked["CACHE_DIR"]}


@pytest.mark.parametrize(
    "sampling",
    [{}, {"max_tokens": 2}, {"stop": ("orl",)}, {"echo": True}, {"temperature": 0.5, "seed": 1}],
)
def test_it_streams_what_continuous_batching_does(npu, batching, sampling):
    pieces = run(npu, order(1, **sampling))
    assert len(pieces) > 1
    assert answer(pieces) == answer(run(batching, order(1, **sampling)))


@pytest.fixture(scope="module")
def batching(parrot):
    return start(parrot)


def test_requests_and_choices_run_one_after_another(npu):
    pieces = run(npu, order(1, n=2), order(2))
    turns = [(piece.id, piece.choice) for piece in pieces]
    assert turns == sorted(turns)
    assert "".join(piece.text for piece in pieces) == "Hello, world!" * 3


def test_a_cancelled_request_gives_way_to_the_next(npu):
    npu.handle_command(order(1, ignore_eos=True))
    while not npu.step():
        pass
    assert answer(run(npu, Cancel(1), order(2))) == ("Hello, world!", "stop", 6)


def test_a_grammar_holds(npu):
    pieces = run(npu, order(1, grammar=tags.ebnf('root ::= "Good" "bye"')))
    assert answer(pieces)[0] == "Goodbye"


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        (order(1, [1] * 65), "65 tokens, and on its NPU this model takes prompts of up to 64"),
        (order(1, best_of=2), "no beam search"),
        (order(1, logprobs=True), "no log probabilities"),
    ],
)
def test_what_an_npu_cannot_do_fails_that_request_alone(npu, request_, words):
    failure, *pieces = run(npu, request_, order(2, [1] * 64, max_tokens=1))
    assert words in failure.message
    assert [piece.id for piece in pieces] == [2]


def test_a_language_model_is_not_split_with_an_npu(parrot):
    with pytest.raises(LoadError, match="Choose NPU alone"):
        start(parrot, target_device="HETERO:NPU,CPU")


@pytest.mark.parametrize("target", ["AUTO:CPU", *on("GPU", "NPU")])
def test_a_language_model_runs_on_the_device_that_it_names(parrot, target):
    require(target)
    scheduler = start(parrot, target_device=target)
    assert scheduler.device == target.removeprefix("AUTO:")
    assert answer(run(scheduler, order(1)))[0] == "Hello, world!"


def test_a_model_that_was_checked_on_an_npu_is_batched_on_a_replica_without_one(npu, parrot):
    source = models.source(parrot, target_device="AUTO:NPU,CPU", prompt_lookup=True)
    scheduler = Scheduler(source, npu.metadata, load_vocabulary(source))
    assert (scheduler.device, scheduler.slots) == ("CPU", 42)
    assert answer(run(scheduler, order(1, "[hello]")))[0] == "Hello, world!"
