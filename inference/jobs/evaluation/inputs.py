"""What a worker gathers for a child process that runs a version on examples."""

import uuid
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from inference.jobs.lease import Lease
from inference.jobs.transfers import fetch
from registry import snapshots
from registry.contract.releases import DEFAULT
from registry.contract.specs import Route
from registry.errors import Rejected
from registry.models import Model, StoredExample, Version
from registry.reports import callers


def routes_of(version: Version, lease: Lease, scratch: Path) -> dict[str, Route]:
    """The version as its model's only one and, for a pipeline, the models that it calls."""
    if not version.info:
        raise Rejected(f"{version} fails its check. {version.error}")
    spec = snapshots.spec(version.model, version)
    if spec.info.generation:  # A machine loads it only once for each name of a cache folder.
        cache = scratch / uuid.uuid4().hex
        spec = replace(spec, source=replace(spec.source, cache_dir=str(cache), cache_limit=0))
    routes = {spec.name: Route({spec.version: spec}, aliases={DEFAULT: {spec.version: 100}})}
    members = {name for name, _ in callers.members(version)} if version.stored_blueprint else ()
    for model in Model.objects.filter(name__in=members).prefetch_related("versions"):
        routes[model.name] = replace(snapshots.route(model), on_demand=False)
    for each in (each for route in routes.values() for each in route.specs.values()):
        if not each.info.pipeline:
            fetch(each.source, lease)
    return routes


def stored_examples(model: Model, test_set: str) -> Iterator[bytes]:
    rows = StoredExample.objects.filter(test_set__model=model, test_set__name=test_set)
    # One query, so that a test set which is being replaced is read whole, old or new.
    if not (contents := rows.values_list("content", flat=True)):
        raise Rejected(f"'{model}' has no test set '{test_set}'. Upload it.")
    return map(bytes, contents)
