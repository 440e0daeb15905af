"""Puts draft models and the members of pipelines before the models that use them."""

from collections.abc import Mapping, Set


def needed_first(needs: Mapping[str, Set[str]]) -> list[str]:
    """Otherwise by name. Models that need each other come last."""
    order: list[str] = []
    left = set(needs)
    while left:
        free = sorted(name for name in left if left.isdisjoint(needs[name])) or sorted(left)
        order += free
        left.difference_update(free)
    return order
