"""Starts evaluations, stores what they find, and so holds or admits new versions."""

from collections.abc import Sequence

import msgspec
from django.db.models import Exists, OuterRef

from registry.contract import examples
from registry.contract.gates import Difference, Result
from registry.errors import BadSetting, Rejected
from registry.job_types import EVALUATE
from registry.models import Evaluation, Job, LoggedRequest, Model, Version
from registry.services import gates, jobs, test_sets
from registry.services.changes import change
from registry.services.models import current


def start_evaluation(model: Model, number: int, test_set: str, *, by: str) -> Evaluation:
    with change():
        version = checked_version(model := current(model), number)
        test_sets.require(model, test_set)
        return gates.queue_evaluation(version, by=by, test_set=test_set)


def start_replay(entry: LoggedRequest, number: int, *, by: str) -> Evaluation:
    """Sends a captured request to a version, and again to the version that answered it."""
    replayed = examples.encode(test_sets.as_example(entry))
    with change():
        assert entry.model
        version = checked_version(current(entry.model), number)
        # The version that answered may have been deleted, and its number given to another.
        later = entry.model.versions.filter(created_at__gt=entry.at)
        baseline = None if later.filter(number=entry.version or 0).exists() else entry.version
        return gates.queue_evaluation(version, by=by, replayed=replayed, baseline=baseline)


def checked_version(model: Model, number: int) -> Version:
    if model.stateful:
        raise Rejected(f"'{model}' is stateful, so one request alone says nothing of its answers.")
    checked = {each.number: each for each in model.versions.all() if each.check_state == "ready"}
    if number not in checked:
        listed = ", ".join(map(str, sorted(checked))) or "none"
        raise BadSetting("version", f"Version {number} is not ready. Ready: {listed}.")
    return checked[number]


def finish(job: Job, baseline: int | None, result: Result, shown: Sequence[Difference]) -> None:
    with change():
        if jobs.finish(job, Job.State.SUCCEEDED):
            Evaluation.objects.filter(pk=job.pk).update(
                baseline=baseline,
                stored_result=msgspec.to_builtins(result),
                stored_differences=msgspec.to_builtins(shown),
            )
            gates.judge(Evaluation.objects.get(pk=job.pk))


def hold_unjudged() -> None:
    """Holds the versions whose evaluation has failed, been stopped or been lost in a restore."""
    evaluating = Job.objects.under_way().filter(version=OuterRef("pk"), kind=EVALUATE.kind)
    unjudged = Version.objects.filter(~Exists(evaluating), admission=Version.Admission.PENDING)
    if unjudged.exists():
        with change():
            for version in unjudged.all():
                job = version.jobs.filter(kind=EVALUATE.kind).first()
                gates.hold(version, f"Its evaluation has no result. {job.error if job else ''}")
