"""Which versions an alias points to now. An alias moves only once its target is loaded."""

from bisect import bisect
from collections.abc import Container
from itertools import accumulate
from typing import NamedTuple

from registry.contract.releases import DEFAULT, Weights
from registry.contract.specs import Route


class Split(NamedTuple):
    versions: tuple[int, ...]  # The version with the most traffic comes first.
    bounds: tuple[float, ...]  # The boundaries between their shares of traffic, from 0 to 1.

    @classmethod
    def of(cls, weights: Weights) -> "Split":
        versions = tuple(sorted(weights, key=lambda number: (-weights[number], -number)))
        *sums, total = accumulate(weights[number] for number in versions)
        return cls(versions, tuple(part / total for part in sums))

    def pick(self, draw: float) -> int:
        """`draw` is a random number from 0 to 1. The same draw picks the same version."""
        return self.versions[bisect(self.bounds, draw)]


class Aliases(NamedTuple):
    """Where one model's aliases point, and what that was worked out from."""

    splits: dict[str, Split]
    awaited: list[int]  # Versions that an alias will move to once they are loaded.
    route: Route
    loaded: list[int]
    pending_reloads: list[int]


def resolve_aliases(
    route: Route, before: Aliases | None, loaded: list[int], pending_reloads: list[int]
) -> Aliases:
    if before and before.route is route and before[-2:] == (loaded, pending_reloads):
        return before  # Most changes concern other models.
    splits, awaited = {}, []
    for alias in {*route.aliases, *([DEFAULT] if route.default else ())}:
        earlier, weights = before.splits.get(alias) if before else None, route.weights(alias)
        splits[alias] = resolve_alias(route, alias, earlier, loaded, pending_reloads)
        if splits[alias] != Split.of(weights):
            awaited += [number for number in weights if number in route.specs]
    return Aliases(splits, awaited, route, loaded, pending_reloads)


def resolve_alias(
    route: Route,
    alias: str,
    before: Split | None,
    loaded: Container[int],
    pending_reloads: Container[int],
) -> Split:
    """The alias's target if that can answer, and otherwise the split that it had `before`.

    `pending_reloads` are versions whose old copy was unloaded first. They count as able to answer,
    because requests wait for them.
    """
    target = Split.of(route.weights(alias))
    if all(number in loaded or number in pending_reloads for number in target.versions):
        return target
    if before and all(number in loaded for number in before.versions):
        return before
    if alias == DEFAULT and not route.on_demand and (lower := route.stand_in(loaded)):
        return Split.of({lower: 1})
    return target
