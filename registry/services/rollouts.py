"""Starts and stops shadows and rollouts, and moves a rollout's traffic."""

from collections.abc import Mapping
from typing import Any

import msgspec
from django.db.models import F, Max
from django.utils import timezone

from registry.contract import releases
from registry.contract.releases import DEFAULT, Weights
from registry.contract.rollouts import Options
from registry.errors import BadSetting, Rejected
from registry.models import Model, Rollout, Shadow, Traffic
from registry.models.rollout import Step
from registry.services.changes import change, record
from registry.services.evaluations import checked_version
from registry.services.models import current
from registry.services.queueing import check_wanted
from registry.services.releases import move_alias
from registry.services.rollout_endings import end_rollout, end_shadow

MAX_STEPS = 20


def start_shadow(model: Model, number: int, percent: float, *, by: str) -> Shadow:
    """It replaces the model's current shadow."""
    if not 0 < percent <= 100:
        raise BadSetting("percent", "Give a number above 0, and up to 100.")
    with change():
        version = checked_version(model := current(model), number)
        if running := model.rollouts.filter(state=Rollout.State.RUNNING).first():
            raise Rejected(f"{running} of '{model}' is running. Wait for it, or stop it.")
        if version.admission:
            raise Rejected(
                f"Version {number} has not passed its gate. {version.hold_reason}".strip()
            )
        if not (model.enabled and (live := model.plan().live)):
            raise Rejected(f"'{model}' has no live version to compare with. Promote one.")
        if number in live:
            raise Rejected(
                f"Version {number} is live already. To have uploads wait, switch on "
                "require_promotion, or roll back first."
            )
        end_shadow(model)
        shadow = model.shadows.create(version=number, percent=percent, created_by=by)
        model.shadow = {"id": shadow.pk, "version": number, "percent": percent}
        model.save(update_fields=["shadow"])
        check_wanted(model, by=by)
        record(by, "started shadow", version, percent=percent)
        return shadow


def stop_shadow(shadow: Shadow, *, by: str) -> Shadow:
    with change():
        model = current(shadow.model)
        if (model.shadow or {}).get("id") != shadow.pk:
            raise Rejected(f"{shadow} has ended already.")
        end_rollout(model, Rollout.State.STOPPED, f"{by} stopped its shadow.", by=by)
        end_shadow(model)
        record(by, "stopped shadow", f"{model} version {shadow.version}")
        return Shadow.objects.get(pk=shadow.pk)


def count_copies(shadow_id: int, counts: Mapping[str, float], texts: Mapping[str, str]) -> None:
    added = {name: F(name) + count for name, count in counts.items()}
    Shadow.objects.filter(pk=shadow_id, finished_at=None).update(**added, **texts)


def start_rollout(model: Model, number: int, *, by: str, **given: Any) -> Rollout:
    options = _options(given)
    with change():
        shadow = start_shadow(model, number, 100, by=by)
        model = current(model)
        if len(previous := model.plan().live) >= releases.MAX_VERSIONS:
            raise Rejected(f"The default of '{model}' has too many versions to add another.")
        if DEFAULT not in model.aliases:  # Or the next upload would take over halfway.
            move_alias(model, DEFAULT, previous, by, "pinned")
        record(by, "started rollout", f"{model} version {number}", **msgspec.to_builtins(options))
        return model.rollouts.create(
            version=number,
            shadow=shadow,
            stored_options=msgspec.to_builtins(options),
            stored_previous=releases.write(previous),
            stored_steps=msgspec.to_builtins([Step(0)]),
            step_started_at=timezone.now(),
            last_traffic=Traffic.objects.aggregate(last=Max("id"))["last"] or 0,
            reason="Waiting for requests.",
            created_by=by,
        )


def stop_rollout(rollout: Rollout, *, by: str) -> Rollout:
    """Traffic goes back to what was live before."""
    with change():
        current(rollout.model)
        if not (running := Rollout.objects.filter(pk=rollout.pk, state="running").first()):
            raise Rejected(f"{rollout} has ended already.")
        undo(running, Rollout.State.STOPPED, f"Stopped by {by}.", by=by)
        return Rollout.objects.get(pk=rollout.pk)


def give_share(rollout: Rollout, percent: float) -> None:
    model, previous = current(rollout.model), rollout.previous
    rest, total = (100 - percent) * 100, sum(previous.values())
    weights: Weights = {n: max(1, round(rest * w / total)) for n, w in previous.items() if rest}
    weights = releases.parse(weights | {rollout.version: round(percent * 100)})
    if model.shadow:  # The first step. A later rollback skips the steps.
        end_shadow(model)
        model.past_defaults = [*model.past_defaults, rollout.stored_previous]
    move_alias(model, DEFAULT, weights, actor(rollout), "moved traffic")


def undo(rollout: Rollout, state: str, reason: str, *, by: str) -> None:
    model = current(rollout.model)
    # A config file's version may have been removed meanwhile.
    previous = {n: w for n, w in rollout.previous.items() if n in model.ready_numbers()}
    if previous and rollout.version in model.plan().live:
        model.past_defaults = model.past_defaults[:-1]
        move_alias(model, DEFAULT, previous, by, "rolled back")
    end_rollout(model, state, reason, by=by)


def actor(rollout: Rollout) -> str:
    return f"rollout {rollout.pk}"


def _options(given: dict[str, Any]) -> Options:
    options = Options(**{name: value for name, value in given.items() if value is not None})
    steps = tuple(options.steps)
    if not (0 < len(steps) <= MAX_STEPS and all(0.01 <= each <= 100 for each in steps)):
        raise BadSetting("steps", f"Give 1 to {MAX_STEPS} percentages from 0.01 to 100.")
    if list(steps) != sorted(set(steps)):
        raise BadSetting("steps", "Each step must be higher than the one before.")
    bounds = {
        "step_seconds": (0, 604_800),
        "min_requests": (1, 10**9),
        "max_error_rate": (0, 1),
        "max_p95_ratio": (1, 10**6),
        "min_agreement": (0, 1),
    }
    for name, (least, most) in bounds.items():
        if not least <= getattr(options, name) <= most:
            raise BadSetting(name, f"Give a number from {least:,} to {most:,}.")
    return msgspec.structs.replace(options, steps=steps if steps[-1] == 100 else (*steps, 100))
