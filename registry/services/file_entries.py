"""Makes one model agree with its entry. What serves goes only once a successor has passed."""

from collections.abc import Container
from typing import Any

from registry import policy
from registry.models import Job, Model
from registry.ovms.scan import Entry
from registry.ovms.values import default_of
from registry.services import file_versions, pipelines
from registry.services.changes import BY_FILE
from registry.services.models import apply_values

_POLICY = "model_version_policy"


def forget_stale(model: Model, entry: Entry) -> Model:
    """For a model that is loaded nowhere. It cannot go on with files that have gone or changed."""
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
    pending = values.pop(_POLICY, default_of(_POLICY))
    if file_versions.awaits_copy(model, entry.versions, pending, pinned, changing):
        return model.file_problem
    file_versions.remove_others(model, {*_numbers(entry), *model.ready_numbers()})
    if _differs(model, values):
        model = apply_values(model, values, by=BY_FILE)
        file_versions.retry(model.versions.all())
    if entry.blueprint:
        pipelines.set_file_pipeline(model, entry.blueprint)
    else:
        file_versions.add_and_refresh(model, entry.versions, pending, pinned, changing)
    return _hand_over(_fresh(model), entry, pending)


def _hand_over(model: Model, entry: Entry, pending: dict[str, Any]) -> str:
    """The policy and the path are stored last, so until then they describe what serves."""
    file_versions.spare_outgoing(model, entry.versions, pending)
    checking = Job.objects.unfinished().filter(version__model=model).exists()
    if checking and model.ready_numbers():
        return ""
    values = {_POLICY: pending, "base_path": entry.base_path}
    if not entry.blueprint and model.plan().wanted and not _has_successor(model, entry, pending):
        if policy.choose(pending, entry.versions):
            return f"No successor in {entry.base_path} has passed, so what served goes on serving."
        if _differs(model, values):  # Otherwise its folders were removed, which unloads it.
            return f"{entry.lack} What served goes on serving."
    if _differs(model, values):
        model = apply_values(model, values, by=BY_FILE)
    file_versions.remove_others(model, _numbers(entry))
    if not checking:
        file_versions.catch_up(model)
    return ""


def _has_successor(model: Model, entry: Entry, pending: dict[str, Any]) -> bool:
    places = {version.number: version.place for version in model.versions.all()}
    chosen = policy.choose(pending, entry.versions.keys() & model.ready_numbers())
    # One that fails its check in a new folder stays ready, with the old folder's files.
    return bool(chosen) and all(places[n] == entry.versions[n].place for n in chosen)


def _numbers(entry: Entry) -> set[int]:
    return {1} if entry.blueprint else set(entry.versions)


def _differs(model: Model, values: dict[str, Any]) -> bool:
    return any(getattr(model, field) != value for field, value in values.items())


def _fresh(model: Model) -> Model:
    return Model.objects.prefetch_related("versions").get(pk=model.pk)
