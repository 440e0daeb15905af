from typing import Any

from django.db.models import F

from registry.contract import releases
from registry.errors import BadSetting, Rejected
from registry.models import ConfigFile, Evaluation, Job, Model, Optimization, Traffic, Version
from registry.services import drafts
from registry.services.changes import change, note_live, record
from registry.services.queueing import check_wanted
from registry.storage import leftovers


def create_model(*, name: str, by: str, **values: Any) -> Model:
    with change():
        model = Model(name=name, **values)
        model.validate()
        if Model.objects.filter(name=name).exists():
            raise BadSetting("name", f"A model named '{name}' exists already.")
        model.save()
        record(by, "created", model, **values)
    return model


def update_model(model: Model, *, by: str, **values: Any) -> Model:
    """Sets only the given fields, so that two people's edits of different fields both hold."""
    with change():
        model = current(model)
        for field in model.file_fields:
            if values.get(field, getattr(model, field)) != getattr(model, field):
                raise BadSetting(field, "The config file sets this. Change it there.")
        if model.is_pipeline:  # Settings from when the model had files may stay, or be reset.
            changed = {field: new for field, new in values.items() if new != getattr(model, field)}
            Model(**changed).check_for_pipeline()
        return apply_values(model, values, by=by)


def apply_values(model: Model, values: dict[str, Any], *, by: str) -> Model:
    with change():
        model = current(model)
        settings, live = model.settings, model.plan().live
        before = {field: getattr(model, field) for field in values}
        for field, value in values.items():
            setattr(model, field, value)
        model.validate()
        changed = {
            field: {"before": old, "after": getattr(model, field)}
            for field, old in before.items()
            if getattr(model, field) != old
        }
        newly_required = "require_promotion" in changed and model.require_promotion
        if newly_required and live and releases.DEFAULT not in model.aliases:
            # Whatever is live now stays live.
            model.aliases[releases.DEFAULT] = pinned = releases.write(live)
            changed["alias default"] = {"before": None, "after": pinned}
        if changed:
            model.save()
            changed.pop("file_fields", None)
            check_wanted(model, by=by, again=model.settings != settings)
            record(by, "changed", model, **changed, **note_live(model.pk, by))
    return model


def reload_model(model: Model, *, by: str) -> list[Job]:
    with change():
        model = current(model)
        if not model.enabled:
            raise Rejected(f"'{model}' is disabled. Enable it to load it.")
        queued = check_wanted(model, by=by, again=True)
        if model.is_pipeline:  # Makes replicas load the pipeline and its custom nodes again.
            model.versions.update(passed_job=F("passed_job") + 1)
        elif not queued:
            raise Rejected(
                f"'{model}' has no version that its policy loads. Upload one, or change the policy."
            )
        record(by, "reloaded", model)
    return queued


def delete_model(model: Model, *, by: str) -> None:
    with change():
        model = current(model)
        if is_listed(model):
            refuse_if_from_file(model, "be deleted while its entry is there")
        for folder in model.versions.values_list("folder", flat=True):
            leftovers.discard_on_commit(folder)
        was: dict[str, Any] = {"versions": sorted(model.versions.values_list("number", flat=True))}
        was |= {f"alias {alias}": weights for alias, weights in model.aliases.items()}
        row = Model.objects.filter(pk=model.pk)
        row.select_for_update().first()  # Or replicas could log a request to it meanwhile.
        row.update(enabled=False)  # So that the model's last release says that nothing answers.
        was |= note_live(model.pk, by)
        row.delete()
        drafts.check_again(model.name)
        Traffic.objects.filter(name=model.name).delete()
        record(by, "deleted", model, **was)


def next_number(model: Model, chosen: int | None = None) -> int:
    """Reserves the number for a new version. Call it inside a change."""
    number = chosen or model.last_version + 1
    if number <= model.last_version:
        _forget(model, number)
    model.last_version = max(model.last_version, number)
    model.save(update_fields=["last_version", "been_live", "past_defaults"])
    return number


def _forget(model: Model, number: int) -> None:
    """A deleted version may have had the number, and the new one must not inherit its past.

    Releases, rollouts and logged requests keep the number: they say what happened at their time.
    """
    model.been_live = [each for each in model.been_live if each != number]
    model.past_defaults = [each for each in model.past_defaults if str(number) not in each]
    Optimization.objects.filter(job__version__model=model, version=number).update(version=None)
    Evaluation.objects.filter(job__version__model=model, baseline=number).update(baseline=None)
    Traffic.objects.filter(name=model.name, version=number).update(version=0)


def number_taken(version: Version) -> BadSetting:
    text = f"{version} exists already, and differs from this. Choose another number, or delete it."
    return BadSetting("version", text)


def is_listed(model: Model) -> bool:
    """Whether a config file that is being watched has an entry for the model."""
    return model.from_file and model.enabled and ConfigFile.objects.watched().exists()


def refuse_if_from_file(model: Model, act: str) -> None:
    if model.from_file:
        raise Rejected(f"'{model}' belongs to the config file, so it cannot {act}.")


def current(model: Model) -> Model:
    """The model's row as it is now; call it inside a change."""
    try:
        return Model.objects.get(pk=model.pk)
    except Model.DoesNotExist:
        raise Rejected(f"'{model}' has been deleted.") from None
