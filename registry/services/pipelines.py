"""Pipelines are models whose versions are definitions. Their check needs no worker."""

import logging
import uuid
from collections import defaultdict
from typing import Any

import msgspec

from registry.errors import Rejected
from registry.models import Model, Version
from registry.pipelines.checking import member_signature, signature_of
from registry.pipelines.definition import Blueprint, Definition
from registry.pipelines.wiring import wire
from registry.releases import Weights
from registry.services import file_versions
from registry.services.changes import BY_FILE, change, note_live, record
from registry.services.models import create_model, refuse_if_from_file, warm_wanted
from registry.serving import PIPELINE
from registry.specs import Findings, Signature

logger = logging.getLogger(__name__)

_BY = "pipeline check"


class _Waiting(Rejected):
    """A model under the pipeline is still being checked."""


def check_pipeline(definition: Definition) -> Findings:
    """For one that comes through the admin or the API."""
    if any(node.type == "custom" for node in definition.nodes):
        raise Rejected(
            "A custom node runs code on the server, so only the config file may have one."
        )
    return _findings(Blueprint(definition))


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
        record(by, "defined", version)
        _check(version)
        note_live(model.pk, by)
    return version


def set_file_pipeline(model: Model, blueprint: Blueprint) -> None:
    """As in OVMS, it is always version 1."""
    version = next((each for each in model.versions.all() if each.number == 1), None)
    if not version or version.blueprint != blueprint or version.state == Version.State.REMOVED:
        with change():
            record(BY_FILE, "defined", file_versions.entered(model, 1, **_columns(blueprint)))


def recheck() -> None:
    """Every change ends with this, since any may alter a model that a pipeline calls."""
    versions = Version.objects.filter(stored_blueprint__isnull=False, model__enabled=True)
    pins: defaultdict[str, set[int]] = defaultdict(set)
    for version in versions.exclude(state=Version.State.REMOVED).select_related("model"):
        if _check(version):
            note_live(version.model_id, _BY)
        if version.number in version.model.plan().wanted and (findings := version.findings):
            assert findings.pipeline
            for name, number in findings.pipeline.definition.members:
                pins[name] |= {number} - {0}
    for model in Model.objects.exclude(pinned=[]) | Model.objects.filter(name__in=pins):
        if model.pinned != (numbers := sorted(pins[model.name])):
            model.pinned = numbers
            model.save(update_fields=["pinned"])
            warm_wanted(model, by=_BY)


def _columns(blueprint: Blueprint) -> dict[str, Any]:
    stored = msgspec.to_builtins(blueprint)
    return {"stored_blueprint": stored, "format": PIPELINE, "entry": "", "files": {}, "size": 0}


def _check(version: Version) -> bool:
    """Returns whether the outcome is news. An edit that fails leaves the last good definition."""
    blueprint, before = version.blueprint, version.findings
    assert blueprint
    findings, error, waiting = None, "", False
    for attempt in (blueprint, before and before.pipeline):
        try:
            findings = findings or (attempt and _findings(attempt))
        except Rejected as refusal:
            error, waiting = error or str(refusal), waiting or isinstance(refusal, _Waiting)
    # One that has served stays ready, or an older definition would silently take its place.
    served = findings or version.state == Version.State.READY
    unserved = Version.State.PENDING if waiting else Version.State.FAILED
    outcome = {
        "state": Version.State.READY if served else unserved,
        "error": "" if waiting and not served else error,
        "good_settings": msgspec.to_builtins(version.model.settings),
        "stored_findings": msgspec.json.decode(msgspec.json.encode(findings)),
    }
    if all(getattr(version, field) == value for field, value in outcome.items()):
        return False
    if error and not waiting and error != version.error:
        logger.warning("The pipeline '%s' fails its check. %s", version.model, error)
    for field, value in outcome.items():
        setattr(version, field, value)
    version.save(update_fields=outcome)
    return True


def _findings(blueprint: Blueprint) -> Findings:
    wire(blueprint.definition)
    members = {each: _signatures(*each) for each in sorted(blueprint.definition.members)}
    usual = {member: signatures[0] for member, signatures in members.items()}
    signature = signature_of(blueprint, usual)
    for member, signatures in members.items():
        for canary in signatures[1:]:
            signature_of(blueprint, usual | {member: canary})
    return Findings(signature=signature, kind=PIPELINE, pipeline=blueprint)


def _signatures(name: str, number: int) -> list[Signature]:
    """Of the versions that would answer, the heaviest first."""
    model = Model.objects.filter(name=name).prefetch_related("versions").first()
    if model is None or not model.enabled:
        raise Rejected(f"It calls '{name}', which {'is disabled' if model else 'does not exist'}.")
    versions = {version.number: version for version in model.versions.all()}
    if any(version.blueprint for version in versions.values()):
        raise Rejected(f"It calls '{name}', which is a pipeline too. Use its nodes instead.")
    weights: Weights = {number: 1} if number else model.plan().live
    if not weights or not weights.keys() <= set(model.ready_numbers()):
        subject = f"version {number} of '{name}'" if number else f"'{name}'"
        if any(v.state == Version.State.PENDING for n, v in versions.items() if number in (0, n)):
            raise _Waiting(f"It calls {subject}, which is still being checked.")
        raise Rejected(f"It calls {subject}, which is not ready to serve.")
    signatures = []
    for each in sorted(weights, key=lambda each: -weights[each]):
        findings, settings = versions[each].findings, versions[each].settings
        assert findings and settings
        signatures.append(member_signature(name, findings, settings))
    return signatures
