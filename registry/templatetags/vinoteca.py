from collections.abc import Mapping
from datetime import UTC, datetime

from django import template
from django.conf import settings
from django.forms import BaseForm, BoundField

from registry.contract import releases
from registry.contract.sizes import format_size

register = template.Library()
register.filter("size", format_size)
register.filter("split", releases.describe)


@register.filter
def figure(value: float | None) -> str:
    """Formats a number to about three significant digits, never with an exponent."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 100 else f"{round(value, 3):.3g}"


@register.filter
def percent(share: object) -> str:
    """A missing value reaches a filter as None or as an empty text."""
    return f"{share:.1%}".replace(".0%", "%") if isinstance(share, int | float) else "-"


@register.filter
def moment(unix_time: int) -> datetime:
    return datetime.fromtimestamp(unix_time, UTC)


@register.filter
def faulty(form: BaseForm | None) -> list[BoundField]:
    """The fields that have an error."""
    return [field for field in form or () if field.errors]


@register.simple_tag
def keyless_callers() -> str:
    """Who may call models over HTTP without a key. It is empty if nobody may."""
    if settings.KEY_REQUIRED:
        return ""
    return "anyone" if settings.ALLOW_ANONYMOUS else "programs on its own machine"


@register.filter
def entries(pairs: Mapping[str, object]) -> list[tuple[str, object]]:
    """In order of their keys. In a template, `pairs.items` would find a key named "items" first."""
    return sorted(pairs.items())


@register.filter
def exact(value: object) -> str:
    """A tag's value, or a metric to six significant digits."""
    if isinstance(value, int | float):
        return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"
    return "-" if value is None else str(value)
