from django import template

from registry import releases
from registry.sizes import format_size

register = template.Library()
register.filter("size", format_size)
register.filter("split", releases.describe)


@register.filter
def figure(value: float | None) -> str:
    """About three digits, and never an exponent."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 100 else f"{round(value, 3):.3g}"
