"""Keeps a new version from traffic until it has passed. Call these functions inside a change."""

from typing import Any

from registry.job_types import EVALUATE
from registry.models import Evaluation, Model, Version
from registry.services import webhooks
from registry.services.changes import note_live, record
from registry.services.queueing import check_wanted, queue_job

BY_GATE = "gate"


def intercept(version_id: int, *, by: str) -> None:
    """For an upload that has just passed its first check."""
    version = Version.objects.select_related("model").get(pk=version_id)
    gate, info = version.model.parsed_gate, version.info
    others = version.model.plan().wanted - {version.number} or version.model.been_live
    if gate or (info and info.nan_outputs and others and not version.model.stateful):
        _set(version, Version.Admission.PENDING)
        queue_evaluation(version, by=by, test_set=gate.test_set if gate else "")


def queue_evaluation(version: Version, *, by: str, **order: Any) -> Evaluation:
    return Evaluation.objects.create(job=queue_job(EVALUATE.kind, version, by=by), **order)


def judge(evaluation: Evaluation) -> None:
    """A held version is judged again by each evaluation on the gate's test set."""
    version, result = evaluation.job.version, evaluation.result
    gate = version.model.parsed_gate
    if not (version.admission and result) or evaluation.replayed:
        return
    if gate and gate.test_set != evaluation.test_set:
        if version.admission == Version.Admission.PENDING:  # The gate has changed meanwhile.
            queue_evaluation(version, by=evaluation.job.created_by, test_set=gate.test_set)
        return
    if not gate and version.admission == Version.Admission.HELD:
        return
    objections = gate.objections(result) if gate else []
    if result.nan_outputs:
        named = ", ".join(f"'{name}'" for name in result.nan_outputs)
        objections.insert(
            0, f"It gives only NaN for {named}, where the live version gives numbers."
        )
    if objections:
        hold(version, " ".join(objections), evaluation=evaluation.pk)
        return
    _set(version, "")
    model, by = Model.objects.get(pk=version.model_id), evaluation.job.created_by
    check_wanted(model, by=by)
    record(BY_GATE, "admitted", version, evaluation=evaluation.pk, **note_live(model.pk, by))


def hold(version: Version, reason: str, **details: Any) -> None:
    _set(version, Version.Admission.HELD, reason := reason.strip())
    record(BY_GATE, "held", version, reason=reason, **details)
    text = f"{version} is held. {reason}"
    webhooks.announce("version.held", version.model.name, version.number, text, reason=reason)


def overrule(version: Version, reason: str, *, by: str) -> None:
    record(by, "overruled a hold", version, reason=reason, held_for=version.hold_reason)
    _set(version, "")


def _set(version: Version, admission: str, reason: str = "") -> None:
    version.admission, version.hold_reason = admission, reason
    version.save(update_fields=["admission", "hold_reason"])
