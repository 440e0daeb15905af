"""Pipelines are models whose versions are definitions. Their check needs no worker."""

import logging
import uuid
from collections import defaultdict
from functools import partial
from typing import Any

import msgspec
from django.db import transaction

from registry.contract.serving import PIPELINE
from registry.contract.specs import ModelInfo
from registry.errors import Rejected
from registry.models import Model, Version
from registry.pipelines.definition import Blueprint, Definition
from registry.services import file_versions
from registry.services.changes import BY_FILE, change, note_live, record
from registry.services.models import check_wanted, create_model, refuse_if_from_file
from registry.services.pipeline_checks import Checker, Waiting

logger = logging.getLogger(__name__)

_BY = "pipeline check"


def check_pipeline(definition: Definition) -> ModelInfo:
    """For one that comes through the admin or the API."""
    if any(node.type == "custom" for node in definition.nodes):
        raise Rejected(
            "A custom node runs code on the server, so only the config file may have one."
        )
    return Checker().info(Blueprint(definition))


def save_pipeline(*, name: str, definition: Definition, by: str) -> Version:
    """Adds a version, unless this is the latest one's definition. One that is wrong is refused."""
    blueprint = Blueprint(msgspec.structs.replace(definition, name=name))
    with change():
        check_pipeline(definition)
        model = Model.objects.filter(name=name).first() or create_model(name=name, by=by)
        refuse_if_from_file(model, "be changed here")
        latest = model.versions.first()
        if latest and not latest.blueprint:
            raise Rejected(f"'{name}' is a model with files. Give the pipeline another name.")
        if not latest:  # It may have been created empty, with settings.
            model.check_for_pipeline()
        if latest and latest.blueprint == blueprint:
            return latest
        model.last_version += 1
        model.save(update_fields=["last_version"])
        version = model.versions.create(
            number=model.last_version, created_by=by, folder=uuid.uuid4(), **_columns(blueprint)
        )
        _check(version, Checker())
        record(by, "defined", version, **note_live(model.pk, by))
    return version


def set_file_pipeline(model: Model, blueprint: Blueprint) -> None:
    """As in OVMS, it is always version 1."""
    version = next((each for each in model.versions.all() if each.number == 1), None)
    if not version or version.blueprint != blueprint or version.state == Version.State.REMOVED:
        with change():
            record(BY_FILE, "defined", file_versions.entered(model, 1, **_columns(blueprint)))


def recheck() -> None:
    """Every change ends with this, since any may alter a model that a pipeline calls."""
    defined = Version.objects.filter(stored_blueprint__isnull=False, model__enabled=True)
    versions = defined.exclude(state=Version.State.REMOVED)
    pins: defaultdict[str, set[int]] = defaultdict(set)
    checker, present = Checker(), list(versions.select_related("model"))
    for version in present:
        if _check(version, checker):
            note_live(version.model_id, _BY)
    for version in present:  # After all checks, since one that fails can alter what is wanted.
        if version.number in version.model.plan().wanted and (info := version.info):
            assert info.pipeline
            for name, number in (*info.pipeline.definition.members, *version.held.items()):
                pins[name] |= {number} - {0}
    for model in Model.objects.exclude(pinned=[]) | Model.objects.filter(name__in=pins):
        if model.pinned != (numbers := sorted(pins[model.name])):
            model.pinned = numbers
            model.save(update_fields=["pinned"])
            check_wanted(model, by=_BY)


def _columns(blueprint: Blueprint) -> dict[str, Any]:
    stored = msgspec.to_builtins(blueprint)
    return {"stored_blueprint": stored, "format": PIPELINE, "entry": "", "files": {}, "size": 0}


def _check(version: Version, checker: Checker) -> bool:
    """Returns whether the outcome is news. An edit that fails leaves the last good definition."""
    blueprint, before = version.blueprint, version.info
    assert blueprint
    passed, error, waiting = None, "", False
    for attempt in (blueprint, before and before.pipeline):
        try:
            passed = passed or (attempt and checker.check(version, attempt))
        except Rejected as refusal:
            error, waiting = error or str(refusal), waiting or isinstance(refusal, Waiting)
    # A failure may pass, as when a model is switched off and on, so the fallbacks are remembered.
    info, passed_with = passed or (None, version.passed_with)
    # One that has served stays ready, or an older definition would silently take its place.
    served = info or version.state == Version.State.READY
    unserved = Version.State.PENDING if waiting else Version.State.FAILED
    outcome = {
        "state": Version.State.READY if served else unserved,
        "error": "" if waiting and not served else error,
        "good_settings": msgspec.to_builtins(version.model.settings),
        "stored_findings": msgspec.json.decode(msgspec.json.encode(info)),
        "passed_with": passed_with,
    }
    if all(getattr(version, field) == value for field, value in outcome.items()):
        return False
    if error and not waiting and error != version.error:
        _warn(version, f"fails its check. {error}")
    if info and info.warning not in ("", before and before.warning):
        _warn(version, f"does not follow its models. {info.warning}")
    for field, value in outcome.items():
        setattr(version, field, value)
    version.save(update_fields=outcome)
    return True


def _warn(version: Version, text: str) -> None:
    """A change that is only previewed logs nothing."""
    transaction.on_commit(partial(logger.warning, "The pipeline '%s' %s", version.model, text))
