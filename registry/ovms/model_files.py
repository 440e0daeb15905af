"""Picks the model's file in a version's folder, by names alone and without renaming anything."""

from collections.abc import Collection
from pathlib import PurePosixPath

from registry.contract import kinds
from registry.errors import Rejected
from registry.importers.formats import BY_SUFFIX, SAVED_MODEL, may_be_model


def pick_model(names: Collection[str]) -> tuple[str, str]:
    """The model's file, or a SavedModel's folder, and its format."""
    lower = {name.lower() for name in names}

    def rank(path: PurePosixPath) -> tuple[int, ...]:
        # Annotations and plugin lists are XML too, but have no weights beside them.
        suffix = path.suffix.lower()
        no_weights = suffix == ".xml" and str(path.with_suffix(".bin")).lower() not in lower
        usual = path.name.lower() in ("openvino_model.xml", "saved_model.pb")
        return no_weights, len(path.parts), list(BY_SUFFIX).index(suffix), not usual

    paths = [path for path in map(PurePosixPath, sorted(names)) if may_be_model(path)]
    if not paths:
        raise Rejected(
            f"It holds {', '.join(sorted(names)[:6]) or 'nothing'}, and no model file "
            f"({', '.join(BY_SUFFIX)})."
        )
    if entry := kinds.entry_among(path for path in paths if not rank(path)[0]):
        return str(entry), BY_SUFFIX[entry.suffix.lower()]
    best = min(map(rank, paths))
    path, *others = (path for path in paths if rank(path) == best)
    if others:
        raise Rejected(f"It holds both {path} and {others[0]}. A version's folder takes one model.")
    if path.name == "saved_model.pb":
        return str(path.parent), SAVED_MODEL
    return str(path), BY_SUFFIX[path.suffix.lower()]
