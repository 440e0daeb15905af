"""Adds new traffic to each running rollout, and acts on it. Every worker calls this each second."""

from functools import reduce
from operator import add

import msgspec
from django.utils import timezone

from registry.contract.rollouts import Counts, Decision, judge_shadow, judge_step
from registry.errors import Rejected
from registry.models import Rollout, Traffic
from registry.models.rollout import Step
from registry.reports.status import FAILED, Fleet
from registry.services import rollouts
from registry.services.changes import change
from registry.services.models import current
from registry.services.rollout_endings import end_rollout


def advance_all() -> None:
    running = Rollout.objects.filter(state=Rollout.State.RUNNING)
    for rollout in running.select_related("model", "shadow"):
        try:
            _advance(rollout)
        except Rejected as error:  # It must not hold up the others.
            running.filter(pk=rollout.pk).update(reason=f"It cannot move the traffic. {error}")


def _advance(rollout: Rollout) -> None:
    options, (*earlier, step) = rollout.options, rollout.steps
    step, last_traffic = _with_new_traffic(rollout, step)
    steps = [*earlier, step]
    if step.percent:
        decision = judge_step(options, step.own, latest_live(steps, options.min_requests))
    else:
        decision = judge_shadow(options, rollout.shadow.copies)
    decision = _load_failure(rollout) or decision
    waited = (timezone.now() - rollout.step_started_at).total_seconds()
    goes_on = decision.enough and waited >= options.step_seconds

    # Of several workers that have read the same row, only one can update it.
    row = Rollout.objects.filter(pk=rollout.pk, updates=rollout.updates, state="running")
    values = {"last_traffic": last_traffic, "updates": rollout.updates + 1}
    if not (goes_on or decision.objection):
        reason = (
            "Waiting for the step's time to pass." if decision.enough else "Waiting for requests."
        )
        if (last_traffic, reason) != (rollout.last_traffic, rollout.reason):
            row.update(stored_steps=_stored(steps), reason=reason, **values)
        return
    with change():
        if not row.update(stored_steps=_stored(steps), **values):
            return
        by, following = rollouts.actor(rollout), options.steps[len(earlier) :]
        if decision.objection:
            rollouts.undo(rollout, Rollout.State.ROLLED_BACK, decision.objection, by=by)
        elif following:
            rollouts.give_share(rollout, following[0])
            Rollout.objects.filter(pk=rollout.pk).update(
                stored_steps=_stored([*steps, Step(following[0])]),
                step_started_at=timezone.now(),
                reason="Waiting for requests.",
            )
        else:
            reason = "It passed every step."
            end_rollout(current(rollout.model), Rollout.State.PROMOTED, reason, by=by)


def latest_live(steps: list[Step], enough: int) -> Counts:
    """Goes back as far as is needed, since the last step leaves the old version no traffic."""
    counts = Counts()
    for step in reversed(steps):
        if (counts := counts + step.live).requests >= max(enough, 100):
            break
    return counts


def _with_new_traffic(rollout: Rollout, step: Step) -> tuple[Step, int]:
    rows = list(Traffic.objects.filter(name=rollout.model.name, id__gt=rollout.last_traffic))

    def total(start: Counts, versions: set[int]) -> Counts:
        chosen = (row for row in rows if row.version in versions)
        counts = (Counts(r.faults, {int(i): n for i, n in r.latencies.items()}) for r in chosen)
        return reduce(add, counts, start)

    own, live = total(step.own, {rollout.version}), total(step.live, set(rollout.previous))
    return Step(step.percent, own, live), max((r.pk for r in rows), default=rollout.last_traffic)


def _load_failure(rollout: Rollout) -> Decision | None:
    if not (version := rollout.model.versions.filter(number=rollout.version).first()):
        return None  # Deleting it has ended the rollout.
    status = Fleet().version_status(version)
    return Decision(False, status.detail) if status.status == FAILED else None


def _stored(steps: list[Step]) -> object:
    return msgspec.to_builtins(steps, str_keys=True)
