"""Aliases, and what they mean for which versions are loaded and which answer by default."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

DEFAULT = "default"
ALIAS_PATTERN = r"[A-Za-z][A-Za-z0-9_.-]{0,62}"
MAX_ALIASES, MAX_VERSIONS, MAX_WEIGHT = 50, 10, 1_000_000

Weights = dict[int, int]  # Each version's share of the requests.
Stored = Mapping[str, int]  # Weights as JSON stores them, with the version numbers as text.


class Rollback(NamedTuple):
    to: Weights
    older: list[Stored]  # What remains of the model's past defaults after this rollback.


class Plan(NamedTuple):
    chosen: list[int]  # The versions that the version policy selects.
    aliases: dict[str, Weights]
    live: Weights  # What answers a request that names no version.
    rollbacks: list[Rollback]  # One step back, and perhaps a second choice that goes further.
    wanted: set[int]

    @property
    def main(self) -> int:
        """The live version with the largest share, or 0 if nothing is live."""
        return max(self.live, key=self.live.__getitem__, default=0)

    @property
    def previous(self) -> Weights:
        """What a rollback would make live."""
        return self.rollbacks[0].to if self.rollbacks else {}


def plan(
    *,
    ready: Collection[int],
    chosen: list[int],
    aliases: Mapping[str, Stored],
    past: Sequence[Stored],
    been_live: Collection[int],
    require_promotion: bool,
    keep_previous: bool,
    pinned: Collection[int] = (),
    broken: Collection[int] = (),
    optimized: Collection[int] = (),
) -> Plan:
    named = {name: read(weights) for name, weights in sorted(aliases.items())}
    automatic = {max(chosen): 100} if chosen and not require_promotion else {}
    live = named.get(DEFAULT, automatic)
    # A rollback must not reach a version that needs promotion and was never live.
    proven = {n for n in ready if n in been_live or not (require_promotion or n in optimized)}
    rollbacks = _rollbacks(live, past, proven.difference(broken))
    previous = rollbacks[0].to if rollbacks else {}
    wanted = {*chosen, *pinned, *(previous if keep_previous else ())}.union(*named.values())
    wanted |= {max(ready, default=0)}.intersection(optimized)  # So that it can be tried.
    return Plan(chosen, named, live, rollbacks, wanted.intersection(ready))


def _rollbacks(live: Weights, past: Sequence[Stored], ready: set[int]) -> list[Rollback]:
    """After a canary release, one step back still sends requests to the suspect version. So a
    second choice goes back to the last release without any version whose share has just grown."""
    if not (usual := _step_back(live, past, ready)).to:
        return []
    suspects = {number for number in live if share(live, number) > share(usual.to, number)}
    further = _step_back(live, past, ready - suspects)
    return [usual, further] if further.to and further.to != usual.to else [usual]


def _step_back(live: Weights, past: Sequence[Stored], ready: set[int]) -> Rollback:
    """The last default whose versions are all ready, or else the newest older ready version."""
    for index in reversed(range(len(past))):
        if (weights := read(past[index])) != live and weights.keys() <= ready:
            return Rollback(weights, list(past[:index]))
    earlier = [number for number in ready if number < max(live, default=0)]
    return Rollback({max(earlier): 100} if earlier else {}, [])


def share(weights: Weights, number: int) -> float:
    return weights.get(number, 0) / sum(weights.values())


def check_name(name: str) -> None:
    if not re.fullmatch(ALIAS_PATTERN, name):
        raise ValueError(
            f"'{name[:100]}' is not a name for an alias. Start with a letter, and use up to 63 "
            "letters, digits, '_', '.' and '-'."
        )


def parse(given: object) -> Weights:
    """Leaves out versions with a weight of 0. If a single version remains, its weight is 100."""
    form = 'Give each version a whole weight, as in {"1": 90, "2": 10}.'
    if not isinstance(given, dict) or not all(
        re.fullmatch(r"[1-9][0-9]{0,17}", str(number))
        and type(weight) is int
        and 0 <= weight <= MAX_WEIGHT
        for number, weight in given.items()
    ):
        raise ValueError(form)
    weights = {number: weight for number, weight in read(given).items() if weight}
    if not 0 < len(weights) <= MAX_VERSIONS:
        raise ValueError(f"From 1 to {MAX_VERSIONS} versions must have a weight above 0.")
    return weights if len(weights) > 1 else dict.fromkeys(weights, 100)


def read(stored: Stored) -> Weights:
    return dict(sorted((int(number), weight) for number, weight in stored.items()))


def write(weights: Weights) -> dict[str, int]:
    return {str(number): weight for number, weight in weights.items()}


def describe(weights: Weights) -> str:
    if len(weights) < 2:
        return f"v{next(iter(weights))}" if weights else "nothing"
    total = sum(weights.values())
    return ", ".join(f"{100 * weight / total:.3g}% v{number}" for number, weight in weights.items())
