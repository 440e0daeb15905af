"""Which pipelines call a model."""

from typing import NamedTuple

from django.db.models import QuerySet

from registry.models import Model, Version
from registry.pipelines.definition import Blueprint


class Caller(NamedTuple):
    pipeline: Model
    numbers: list[int]  # The versions that its nodes name, with 0 for the default.
    warning: str  # Why the pipeline does not call the model's default version, if so.


def pipelines() -> QuerySet[Model]:
    defined = Version.objects.filter(stored_blueprint__isnull=False).values("model_id")
    return Model.objects.filter(pk__in=defined).prefetch_related("versions")


def in_use(pipeline: Model) -> list[Version]:
    """The pipeline's newest version, and any others that should be loaded."""
    wanted = pipeline.plan().wanted
    present = [each for each in pipeline.versions.all() if each.state != Version.State.REMOVED]
    return [each for each in present if each.number in wanted or each is present[0]]


def blueprint_of(version: Version) -> Blueprint | None:
    """The blueprint that passed its check or, failing that, the one that was submitted."""
    info = version.info
    return (info and info.pipeline) or version.blueprint


def members(version: Version) -> set[tuple[str, int]]:
    """The models that a pipeline's version calls, each with a version number or 0 for default."""
    blueprint = blueprint_of(version)
    return blueprint.definition.members if blueprint else set()


def of(name: str) -> list[Caller]:
    found = []
    for pipeline in pipelines():
        numbers, warning = set(), ""
        for version in in_use(pipeline):
            numbers |= {number for member, number in members(version) if member == name}
            info = version.info
            if info and info.pipeline and pipeline.enabled:
                concerned = any(each.model == name for each in info.pipeline.fallbacks)
                warning = warning or (info.warning if concerned else "")
        if numbers:
            found.append(Caller(pipeline, sorted(numbers), warning))
    return found
