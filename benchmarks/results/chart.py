"""The ratios as bars, in an SVG file that needs no font or script."""

from collections.abc import Sequence
from html import escape

from benchmarks.results.table import Ratio

_LABELS, _BARS, _MARGIN, _ROW, _TOP = 370, 380, 60, 38, 44
_MET, _MISSED, _INK, _FAINT = "#8c1d45", "#cfa3b3", "#1f2328", "#656d76"


def draw(ratios: Sequence[Ratio]) -> str:
    scale = _BARS / max(max(each.reached, each.target or 1) for each in ratios)
    width, height, even = _LABELS + _BARS + _MARGIN, _TOP + _ROW * len(ratios) + 8, _LABELS + scale
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'font-family="sans-serif" font-size="13" fill="{_INK}">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="12" y="22" fill="{_FAINT}">Vinoteca\'s rate over its peer\'s. The dashed line '
        "is a tie, a tick is the target, and a pale bar misses it.</text>",
    ]
    for row, each in enumerate(ratios):
        y, target = _TOP + row * _ROW, each.target or 0
        colour = _MET if round(each.reached, 2) >= (target or 1) else _MISSED
        beyond = _LABELS + max(each.reached, target, 1) * scale + 8
        parts += [
            f'<text x="12" y="{y + 10}">{escape(each.work)}</text>',
            f'<text x="12" y="{y + 25}" fill="{_FAINT}" font-size="11">against '
            f"{escape(each.against)}</text>",
            f'<rect x="{_LABELS}" y="{y + 2}" width="{each.reached * scale:.0f}" height="20" '
            f'fill="{colour}"/>',
            f'<text x="{beyond:.0f}" y="{y + 17}" font-weight="bold">{each.reached:.2f}</text>',
        ]
        if target:
            parts.append(
                f'<rect x="{_LABELS + target * scale - 1:.0f}" y="{y - 2}" width="2" height="28"/>'
            )
    parts.append(
        f'<path d="M{even:.0f} {_TOP - 6}V{height - 8}" stroke="{_FAINT}" stroke-dasharray="3"/>'
    )
    return "\n".join([*parts, "</svg>\n"])
