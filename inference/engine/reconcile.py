"""Decides the next thing to load or unload. It changes nothing itself."""

from collections.abc import Mapping
from typing import NamedTuple

from registry.specs import Spec

Key = tuple[str, int]  # A model's name and a version.


class Load(NamedTuple):
    spec: Spec


class Unload(NamedTuple):
    key: Key


def next_step(
    wanted: Mapping[Key, Spec], loaded: Mapping[Key, Spec | None], blocked: Mapping[Key, Spec]
) -> Load | Unload | None:
    """A version is unloaded only once all that is wanted of its model serves in its place.

    In `loaded`, None stands for a servable that has died.
    """
    incomplete = {name for name, version in wanted if not loaded.get((name, version))}
    for key in loaded:
        if key not in wanted and key[0] not in incomplete:
            return Unload(key)
    # Highest version first, since that one answers the requests that name none.
    for key in sorted(wanted, key=lambda key: -key[1]):
        if wanted[key] not in (loaded.get(key), blocked.get(key)):
            return Load(wanted[key])
    return None
