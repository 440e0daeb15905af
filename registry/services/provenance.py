"""Stores a version's notes, licence, tags and metrics."""

from typing import Any

from registry.contract.provenance import Provenance, merged
from registry.errors import Rejected
from registry.models import Version
from registry.services.changes import change, record


def annotate(version: Version, given: Provenance, *, by: str) -> Version:
    """Changes only what is given, so that two people's changes of different tags both hold."""
    with change():
        if not (fresh := Version.objects.filter(pk=version.pk).first()):
            raise Rejected(f"{version} has been deleted.")
        if changed := store_provenance(fresh, given):
            record(by, "annotated", fresh, **changed)
    return fresh


def store_provenance(version: Version, given: Provenance) -> dict[str, Any]:
    """Call it inside a change. Returns the details for the change's history entry."""
    before = version.provenance
    if given.notes is not None:
        version.notes = given.notes
    if given.license is not None:
        version.license = given.license
    version.tags = merged("tags", version.tags, given.tags)
    version.metrics = merged("metrics", version.metrics, given.metrics)
    after = version.provenance
    changed = {
        key: {"before": before.get(key), "after": after.get(key)}
        for key in before | after
        if before.get(key) != after.get(key)
    }
    if changed:
        version.save(update_fields=["notes", "license", "tags", "metrics"])
    return changed
