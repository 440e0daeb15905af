"""Which pipelines call a model."""

from typing import NamedTuple

from django.db.models import QuerySet

from registry.models import Model, Version


class Caller(NamedTuple):
    pipeline: Model
    numbers: list[int]  # The versions that its nodes name, with 0 for the default.
    warning: str  # Why it does not call the default, if it does not.


def pipelines() -> QuerySet[Model]:
    defined = Version.objects.filter(stored_blueprint__isnull=False).values("model_id")
    return Model.objects.filter(pk__in=defined).prefetch_related("versions")


def in_use(pipeline: Model) -> list[Version]:
    """Its newest definition, and the others that are to be loaded."""
    wanted = pipeline.plan().wanted
    present = [each for each in pipeline.versions.all() if each.state != Version.State.REMOVED]
    return [each for each in present if each.number in wanted or each is present[0]]


def members(version: Version) -> set[tuple[str, int]]:
    """Of the definition that serves or, if it fails its check, the one that was given."""
    info = version.info
    blueprint = (info and info.pipeline) or version.blueprint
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
