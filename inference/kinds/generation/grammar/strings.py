"""Rules for the inside of a string, in which each rule ends by naming the one that follows.

The grammar engine works out in advance which tokens a rule allows, but only for tokens that end
inside the rule. It tries the others at every step, which holds up the model's other answers for
30 to 200 ms. So these rules never end before the string does. The price is some milliseconds of
compiling for each, once.
"""

from collections.abc import Callable
from functools import partial

from inference.kinds.generation.grammar.rules import UNBOUNDED, Rules

QUOTE = r'"\""'
LETTER = [r'[^"\\\x00-\x1f]', "escape"]
_BLOCK = 64
_OVERLAP = 32  # Hardly any token has more letters.
_LONGEST = 2 * _BLOCK + _OVERLAP
_FEW = 4

# Takes what follows an item, and returns a rule for the item together with that.
Step = Callable[[str], str]


def one_of(rules: Rules, options: list[str], then: str) -> str:
    if not options:
        raise ValueError("no value satisfies it")
    return rules.name(" | ".join(f"{option} {then}" for option in options))


def of_length(rules: Rules, least: int, most: int | None, then: str = QUOTE) -> str:
    return repeated(rules, partial(one_of, rules, LETTER), least, most, then)


def cost(least: int, most: int | None) -> int:
    """How many times `repeated` writes out its item."""
    optional = 1 if most is None or most > UNBOUNDED else most - least
    return min(least, _BLOCK) + min(optional, _LONGEST + _BLOCK)


def repeated(rules: Rules, step: Step, least: int, most: int | None, then: str) -> str:
    if most is not None and most < least:
        raise ValueError("no value satisfies it")
    if most is None or most > UNBOUNDED:
        rest = rules.reserve()
        rules.define(rest, f"{step(rest)} | {then}")
    else:
        rest = _at_most(rules, step, most - least, then)
    if least <= _FEW:
        return _exactly(step, least, rest)
    # These rules do end, so that all the strings of a schema can share them.
    blocks, others = divmod(least, _BLOCK)
    start = rules.repeated(_exactly(step, _BLOCK, '""'), blocks, blocks) if blocks else ""
    return rules.name(" ".join([start, _exactly(step, others, '""'), rest]))


def _exactly(step: Step, count: int, then: str) -> str:
    for _ in range(count):
        then = step(then)
    return then


def _at_most(rules: Rules, step: Step, count: int, then: str) -> str:
    """A long run is made of blocks, and a last part that is longer than a block. Near a block's
    end, that part has already allowed the tokens which the engine would have to try."""
    blocks = max(0, (count - _BLOCK - _OVERLAP) // _BLOCK)
    last = then
    for _ in range(count - blocks * _BLOCK):
        last = rules.name(f"{step(last)} | {then}")
    whole, block = last, _exactly(step, _BLOCK * bool(blocks), '""')
    for _ in range(blocks):
        whole = rules.name(f"{last} | {block} {whole}")
    return whole
