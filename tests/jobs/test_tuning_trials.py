import asyncio
from contextlib import closing

import pytest

from inference.jobs.messages import Experiment, Message
from inference.jobs.tuning.trial import open_workload, run_trial
from inference.process.children import Child, ChildEnded
from registry.tuning.records import Plan, TuningOptions
from tests import language_models, models


def test_a_trial_with_other_answers_is_not_measured(tmp_path):
    path = models.save(models.adder(1), tmp_path)[0]
    info = models.inspect(path)
    order = TuningOptions(goal="throughput", clients=2, shapes={"x": (1, 4)})

    def trial(**changes):
        source, plan = models.source(path, **changes), Plan(changes, (1, 2))
        experiment = Experiment(source, info, order, plan, 0.005, str(tmp_path / "reference"))
        outcome = run_trial(experiment, print)
        return outcome.error, [point.clients for point in outcome.points]

    assert trial() == trial(nireq=2) == ("", [1, 2])
    error, measured = trial(scale="2")
    assert "differs from the baseline's" in error and not measured


@pytest.mark.full
def test_a_trial_of_a_drafts_length_sends_prompts_that_the_draft_works_on(tmp_path):
    path, draft = language_models.babbler(tmp_path / "m.gguf"), tmp_path / "draft"
    source = models.source(path, draft_model=str(language_models.drafter(draft)), draft_tokens=4)
    order = TuningOptions(goal="latency", clients=1, tokens=40)
    experiment = Experiment(source, models.inspect(path), order, Plan({}, (1,)), 0.005, "unused")
    workload = open_workload(experiment)
    with closing(workload.model):
        asyncio.run(workload.request(0))
    guessed = workload.model.usage.guessed_tokens
    assert guessed and guessed % 4 == 0


def test_a_crash_leaves_its_place_for_the_log(tmp_path):
    info = models.inspect(models.save(models.adder(1), tmp_path)[0])
    source = models.source(models.save(models.crasher(), tmp_path)[0])
    experiment = Experiment(
        source, info, TuningOptions(goal="latency", clients=1), Plan({}, (1,)), 0.005, "unused"
    )
    log = tmp_path / "log"
    with log.open("wb") as file, closing(Child("inference.jobs.tuning.trial", file)) as child:
        child.send(experiment)
        with pytest.raises(ChildEnded):
            child.receive(Message)
    assert b"in open_workload" in log.read_bytes()
