"""Pipelines are models whose versions are definitions. Their check needs no worker."""

import uuid
from typing import Any

import msgspec

from registry.contract.kinds import PIPELINE
from registry.contract.specs import ModelInfo
from registry.errors import Rejected
from registry.models import Model, Version
from registry.pipelines.definition import Blueprint, Definition
from registry.services import file_versions
from registry.services.changes import BY_FILE, change, note_live, record
from registry.services.models import create_model, next_number, number_taken, refuse_if_from_file
from registry.services.pipeline_checks import Checker, check_version


def check_pipeline(definition: Definition) -> ModelInfo:
    """Checks a definition that comes from the admin or the API."""
    if any(node.type == "custom" for node in definition.nodes):
        raise Rejected(
            "A custom node runs code on the server, so only the config file may have one."
        )
    return Checker().info(Blueprint(definition))


def save_pipeline(
    *, name: str, definition: Definition, by: str, number: int | None = None
) -> Version:
    """Adds a version, unless the latest version, or the version `number`, has this definition.

    Refuses a bad definition.
    """
    blueprint = Blueprint(msgspec.structs.replace(definition, name=name))
    with change():
        check_pipeline(definition)
        model = Model.objects.filter(name=name).first() or create_model(name=name, by=by)
        refuse_if_from_file(model, "be changed here")
        latest = model.versions.first()
        if latest and not latest.blueprint:
            raise Rejected(f"'{name}' is a model with files. Give the pipeline another name.")
        if not latest:  # The model may have been created empty, with settings.
            model.check_for_pipeline()
        if earlier := model.versions.filter(number=number).first() if number else latest:
            if earlier.blueprint == blueprint:
                return earlier
            if number:
                raise number_taken(earlier)
        version = model.versions.create(
            number=next_number(model, number),
            created_by=by,
            folder=uuid.uuid4(),
            **_columns(blueprint),
        )
        check_version(version, Checker())
        record(by, "defined", version, **note_live(model.pk, by))
    return version


def set_file_pipeline(model: Model, blueprint: Blueprint) -> None:
    """As in OVMS, a config file's pipeline is always version 1."""
    version = next((each for each in model.versions.all() if each.number == 1), None)
    if not version or version.blueprint != blueprint or version.state == Version.State.REMOVED:
        with change():
            record(BY_FILE, "defined", file_versions.upsert(model, 1, **_columns(blueprint)))


def _columns(blueprint: Blueprint) -> dict[str, Any]:
    stored = msgspec.to_builtins(blueprint)
    return {"stored_blueprint": stored, "format": PIPELINE, "entry": "", "files": {}, "size": 0}
