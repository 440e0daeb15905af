"""Carries out the planner's decisions for one entry of a config file, in the database."""

from collections.abc import Container
from typing import Any

from registry.models import Job, Model
from registry.ovms.planner import plan
from registry.ovms.scan import Entry
from registry.ovms.values import default_of
from registry.services import file_versions, pipelines
from registry.services.changes import BY_FILE
from registry.services.models import apply_values

_POLICY = "model_version_policy"


def forget_stale(model: Model, entry: Entry) -> Model:
    """Keeps a model that no server has loaded from loading files that have gone or changed."""
    if not entry.problem:
        file_versions.remove_others(model, _numbers(entry))
        file_versions.reset_changed(model, entry.versions)
    elif entry.base_path not in ("", model.base_path):
        file_versions.remove_others(model, ())
    return _fresh(model)


def apply_entry(model: Model, entry: Entry, pinned: set[int], changing: Container[str]) -> str:
    """Returns the model's problem. Call it inside a change, and again after each check."""
    values: dict[str, Any] = {f: default_of(f) for f in model.file_fields if f != "enabled"}
    values |= {**entry.values, "enabled": True, "file_fields": sorted({*entry.values, "enabled"})}
    values.pop(_POLICY, None)
    if plan(entry, file_versions.state_of(model, pinned), changing).wait:
        return model.file_problem
    file_versions.remove_others(model, {*_numbers(entry), *model.ready_numbers()})
    if _differs(model, values):
        model = apply_values(model, values, by=BY_FILE)
        file_versions.retry(model.versions.all())
    if entry.blueprint:
        pipelines.set_file_pipeline(model, entry.blueprint)
    else:
        numbers = plan(entry, file_versions.state_of(model, pinned), changing).to_check
        file_versions.check_folders(model, entry.versions, numbers)
    return _hand_over(_fresh(model), entry, pinned)


def _hand_over(model: Model, entry: Entry, pinned: set[int]) -> str:
    """Stores the policy and the path last, so that until then they describe the serving
    versions."""
    planned = plan(entry, file_versions.state_of(model, pinned))
    file_versions.cancel_outgoing_checks(model, entry, planned.chosen)
    checking = Job.objects.unfinished().filter(version__model=model).exists()
    if checking and model.ready_numbers():
        return ""
    if planned.problem:
        return planned.problem
    if _differs(model, values := {_POLICY: entry.policy, "base_path": entry.base_path}):
        model = apply_values(model, values, by=BY_FILE)
    file_versions.remove_others(model, _numbers(entry))
    if not checking:
        file_versions.catch_up(model)
    return ""


def _numbers(entry: Entry) -> set[int]:
    return {1} if entry.blueprint else set(entry.versions)


def _differs(model: Model, values: dict[str, Any]) -> bool:
    return any(getattr(model, field) != value for field, value in values.items())


def _fresh(model: Model) -> Model:
    return Model.objects.prefetch_related("versions").get(pk=model.pk)
