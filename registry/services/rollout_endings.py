"""Ends shadows and rollouts. `rollouts.py` starts them. Call these functions inside a change."""

from django.utils import timezone

from registry.models import Model, Rollout
from registry.services import webhooks
from registry.services.changes import record


def end_shadow(model: Model) -> None:
    model.shadows.filter(finished_at=None).update(finished_at=timezone.now())
    model.shadow = None
    model.save(update_fields=["shadow"])


def end_rollout(model: Model, state: str, reason: str, *, by: str) -> None:
    """Does nothing if no rollout is running. It leaves the traffic where it is."""
    if rollout := model.rollouts.filter(state=Rollout.State.RUNNING).first():
        rollout.state, rollout.reason, rollout.finished_at = state, reason, timezone.now()
        rollout.save(update_fields=["state", "reason", "finished_at"])
        end_shadow(model)
        subject = f"{model.name} version {rollout.version}"
        record(by, "ended rollout", subject, state=state, reason=reason)
        text = f"The rollout of {subject} has ended: {state.replace('_', ' ')}. {reason}"
        details = {"rollout": rollout.pk, "reason": reason}
        webhooks.announce(f"rollout.{state}", model.name, rollout.version, text, **details)
