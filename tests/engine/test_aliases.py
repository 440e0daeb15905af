from collections import Counter

import pytest

from inference.engine.lifecycle.aliases import Split, resolve_alias
from registry.contract.specs import Route


def test_a_split_shares_out_in_proportion():
    split = Split.of({1: 1, 2: 7, 3: 2})
    assert Counter(split.pick((n + 0.5) / 100) for n in range(100)) == {1: 10, 2: 70, 3: 20}
    assert split.pick(0) == 2


def route(*versions, default=None, **options):
    return Route(
        dict.fromkeys(versions), aliases={"default": default} if default else {}, **options
    )


@pytest.mark.parametrize(
    ("wanted", "before", "loaded", "leads_to"),
    [
        (route(1, 2, default={1: 9, 2: 1}), 1, [1, 2], (1, 2)),
        (route(1, 2, default={1: 9, 2: 1}), 1, [1], (1,)),
        (route(1, 3, default={1: 100}), 2, [2, 3], (2,)),
        (route(1, 3, default={1: 100}), None, [3], (1,)),  # Not the upload that awaits promotion.
        (route(1, 2), None, [1], (1,)),
        (route(1, 2, 3, aside=frozenset({3})), None, [3], (2,)),
        (route(1), 1, [1, 3], (1,)),  # Nor one that an alias has just let go.
        (route(2, on_demand=True), 1, [1], (1,)),
        (route(1, 2, on_demand=True), 1, [1], (1,)),
        (route(1, 2, on_demand=True), 1, [], (2,)),
        (route(1, 2, on_demand=True), 2, [1], (2,)),
    ],
)
def test_the_default_moves_only_to_what_is_loaded_and_meant(wanted, before, loaded, leads_to):
    earlier = Split.of({before: 1}) if before else None
    assert resolve_alias(wanted, "default", earlier, loaded, ()).versions == leads_to
