"""The settings form's sections. A model shows only the settings that its kind uses."""

from typing import Any

from registry.contract.declarations import Section
from registry.contract.kinds import PIPELINE, setting_groups
from registry.models import Model
from registry.models.model import EDITABLE


def kinds_of(model: Model) -> list[str]:
    """Until the newest upload passes its check, the kind is unknown, so this gives all kinds."""
    if model.is_pipeline:
        return [PIPELINE]
    newest = next(iter(model.versions.all()), None)
    return setting_groups(model.kind, newest.info if newest else None)


def names(kinds: list[str]) -> list[str]:
    """The settings that the form shows, in its order."""
    return [name for _, section in fieldsets(kinds) for name in section["fields"]]


def fieldsets(kinds: list[str]) -> list[tuple[str, dict[str, Any]]]:
    sections: dict[Section, list[str]] = {section: [] for section in Section}
    for name, setting in EDITABLE.items():
        if setting.for_pipelines if PIPELINE in kinds else setting.applies_to(kinds):
            sections[setting.section].append(name)
    return [(section.value, {"fields": fields}) for section, fields in sections.items() if fields]
