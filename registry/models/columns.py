"""Turns the declarations in `serving.Settings` into columns of the `Model` table."""

from functools import partial
from typing import Any, TypeVar

import msgspec
from django.db import models

from registry.contract.declarations import Setting
from registry.contract.serving import DECLARATIONS, DEFAULTS, Settings

F = TypeVar("F", bound=models.Field)

_CLASSES: dict[Any, type[models.Field]] = {
    bool: models.BooleanField,
    bool | None: models.BooleanField,
    int: models.PositiveIntegerField,
    float: models.FloatField,
    str: models.CharField,
    Any: models.JSONField,
}


def declared(column: F, setting: Setting) -> F:
    """Marks a column as a setting, which puts it in the admin's form and in the REST API."""
    column.setting = setting  # type: ignore[attr-defined]
    return column


def add_serving_columns(table: type[models.Model]) -> None:
    for field in msgspec.structs.fields(Settings):
        table.add_to_class(field.name, _column(field.name, field.type))


def choices_of(name: str) -> list[tuple[str, str]]:
    """Migrations name this function instead of its result, so a new choice needs no migration."""
    setting = DECLARATIONS[name]
    assert setting.choices
    empty = [("", setting.empty_label)] if setting.empty_label else []
    return [*empty, *((word, word) for word in setting.choices())]


def _column(name: str, annotation: Any) -> models.Field:
    setting, default = DECLARATIONS[name], getattr(DEFAULTS, name)
    options: dict[str, Any] = {"null": default is None, "blank": default in (None, "", {})}
    if default not in (None, "") or setting.db_default:
        options["default"] = dict if default == {} else default
    if setting.db_default:
        options["db_default"] = default
    if setting.choices:
        options["choices"] = partial(choices_of, name)
    if setting.max_length and not setting.multiline:
        options["max_length"] = setting.max_length
    column_class = models.TextField if setting.multiline else _CLASSES[annotation]
    return declared(column_class(setting.label, help_text=setting.help, **options), setting)
