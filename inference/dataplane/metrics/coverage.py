"""How many of each model's versions a replica should have loaded, and how many of those it has."""

from inference.dataplane.metrics.replica import VersionCounts
from inference.engine.lifecycle.catalogue import Catalogue
from registry.contract.specs import Route


def coverage(catalogue: Catalogue) -> dict[str, VersionCounts]:
    """A copy with older settings does not count as loaded, though it answers."""
    loaded = {(each.spec.name, each.spec.version): each.spec for each in catalogue.servables()}
    awake = {*loaded, *((each.spec.name, each.spec.version) for each in catalogue.failures())}
    models = {}
    for name, route in catalogue.snapshot.routes.items():
        if route.enabled or route.problem:
            wanted = [n for n in route.specs if not route.on_demand or (name, n) in awake]
            have = sum(loaded.get((name, n)) == route.specs[n] for n in wanted)
            models[name] = VersionCounts(len(wanted) or int(_is_broken(route)), have)
    return models


def _is_broken(route: Route) -> bool:
    """It should serve, but has no version to load, and none on the way."""
    awaited = any(absence.pending for absence in route.absent.values())
    return bool(route.absent or route.problem) and not (route.specs or awaited)
