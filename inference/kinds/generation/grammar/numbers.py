"""Grammar rules for the numbers between two bounds, built digit by digit."""

import math
from decimal import Decimal
from fractions import Fraction
from functools import cache

from inference.engine.text.types import Json
from inference.kinds.generation.grammar.rules import Rules, either

BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")
_DIGITS = 19  # The most digits before the decimal point.
_MOST_DIGITS = 40


def bounded(rules: Rules, node: Json, *, integer: bool) -> str:
    """The bounds are scaled to integers, in units of the last decimal place that is allowed."""
    given = {name: Decimal(str(node[name])) for name in BOUNDS if name in node}
    exact = max(-int(bound.as_tuple().exponent) for bound in given.values())
    places = 0 if integer else min(max(6, exact + 1), _MOST_DIGITS)
    units = {name: Fraction(bound) * 10**places for name, bound in given.items()}
    widest = 10 ** (_DIGITS + places) - 1
    low = max(
        math.ceil(units.get("minimum", -widest)),
        math.floor(units.get("exclusiveMinimum", -widest)) + 1,
    )
    high = min(
        math.floor(units.get("maximum", widest)),
        math.ceil(units.get("exclusiveMaximum", widest)) - 1,
    )

    @cache
    def digits(least: str, most: str, whole: int) -> str:
        """`whole` of the digits come before the point. Zeros at the end may be left out."""
        if not least:
            return '""'
        zeros, nines = "0" * (len(least) - 1), "9" * (len(least) - 1)
        first, last = int(least[0]), int(most[0])
        tails: dict[str, str] = {}
        for digit in range(first, last + 1):
            ends = least[1:] if digit == first else zeros, most[1:] if digit == last else nines
            tail = digits(*ends, whole - 1)
            tails[tail] = f"{tails.get(tail, '')}{digit}"
        body = either(f"[{heads}] {tail}" for tail, heads in tails.items())
        body = f'"." {body}' if whole == 0 else body
        return rules.name(f"({body})?" if whole <= 0 and not int(least) else body)

    def sizes(least: int, most: int) -> list[str]:
        options = []
        for whole in range(1, _DIGITS + 1):
            length = whole + places
            start, end = max(least, 10 ** (length - 1) * (whole > 1)), min(most, 10**length - 1)
            if start <= end:
                options.append(digits(f"{start:0{length}}", f"{end:0{length}}", whole))
        return options

    negative = [f'"-" {size}' for size in sizes(max(1, -high), -low)]
    return rules.name(either([*sizes(max(0, low), high), *negative]))
