"""Starts a tuning, stores what it finds, and applies its winner."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec
from django.db import transaction

from registry.errors import Rejected
from registry.job_types import TUNE
from registry.models import Job, Model, Tuning, Version
from registry.services import jobs
from registry.services.changes import change, record
from registry.services.models import current, update_model
from registry.services.queueing import queue_job
from registry.tuning.options import make_options
from registry.tuning.records import Trial, Verdict


def tunable_version(model: Model) -> Version:
    """The live version with the largest share of the requests."""
    if model.is_pipeline:
        raise Rejected(f"'{model}' is a pipeline. Tune the models that it calls instead.")
    if model.stateful:
        raise Rejected(
            f"'{model}' is stateful. Its answers depend on each sequence's earlier requests, so "
            "invented ones cannot tune it."
        )
    if not (number := model.plan().main):
        raise Rejected(f"'{model}' has no version that answers by default, so none to tune.")
    version = model.versions.get(number=number)
    if version.settings != model.settings:
        raise Rejected(
            f"The settings of '{model}' have not passed their check. "
            f"{'Mend them' if version.error else 'Wait for it'}, then tune."
        )
    return version


def start_tuning(model: Model, *, by: str, **given: Any) -> Tuning:
    with change():
        version = tunable_version(model := current(model))
        assert version.info
        options = make_options(version.info, **given)
        tunings = Job.objects.filter(kind=TUNE.kind, version__model=model)
        if other := tunings.under_way().first():
            raise Rejected(f"'{model}' is being tuned, in job {other.pk}. Wait for it, or stop it.")
        job = queue_job(TUNE.kind, version, by=by)
        record(by, "started tuning", version, goal=options.goal)
        return Tuning.objects.create(
            job=job,
            stored_order=msgspec.to_builtins(options),
            stored_baseline=msgspec.to_builtins(version.settings),
            checksum=version.checksum,
        )


def stop_tuning(tuning: Tuning, *, by: str) -> Tuning:
    """The trials so far are kept."""
    jobs.stop(tuning.job, by=by)
    return _fresh(tuning)


def apply_tuning(tuning: Tuning, *, by: str) -> Tuning:
    with change():
        tuning = _fresh(tuning)
        model = tuning.job.version.model
        if not tuning.winner:
            reason = tuning.verdict.summary if tuning.verdict else tuning.job.error
            raise Rejected(f"{tuning} has no winner. {reason or 'It has not ended.'}")
        if tuning.stale:
            raise Rejected(f"{tuning} is out of date. {tuning.stale} Tune again.")
        if keys := tuning.for_config_file:
            raise Rejected(f"'{model}' belongs to the config file. Set there: {json.dumps(keys)}")
        update_model(model, by=by, **tuning.remaining)
    return _fresh(tuning)


def save_trials(job: Job, trials: Sequence[Trial], verdict: Verdict | None = None) -> bool:
    """A verdict ends the job. False means that the job is no longer ours."""
    with transaction.atomic():
        if held := jobs.finish(job, Job.State.SUCCEEDED) if verdict else jobs.renew(job):
            found = {"stored_trials": msgspec.to_builtins(trials)}
            if verdict:
                found["stored_verdict"] = msgspec.to_builtins(verdict)
            Tuning.objects.filter(pk=job.pk).update(**found)
    return held


def _fresh(tuning: Tuning) -> Tuning:
    try:
        return Tuning.objects.select_related("job__version__model").get(pk=tuning.pk)
    except Tuning.DoesNotExist:
        raise Rejected(f"{tuning} has been deleted, with its version.") from None
