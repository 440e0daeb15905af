"""Every version of every model, with its state under Triton's name for it."""

from collections.abc import Iterator

from inference.engine.lifecycle.catalogue import Catalogue
from inference.protocols.tfs.status import config_status
from registry.contract.specs import Grant, Route

_UNAVAILABLE = "UNAVAILABLE"


def index_entries(catalogue: Catalogue, grant: Grant | None) -> Iterator[dict[str, str]]:
    for name, model in config_status(catalogue, grant).items():
        route = catalogue.snapshot.routes.get(name, Route({}))
        if not model["model_version_status"]:
            reason = route.problem or "It has no versions yet."
            yield {"name": name, "state": _UNAVAILABLE, "reason": reason}
        for each in model["model_version_status"]:
            entry = {"name": name, "version": each["version"]}
            if each["status"]["error_code"] != "OK":
                yield {**entry, "state": _UNAVAILABLE, "reason": each["status"]["error_message"]}
            elif each["state"] == "END":
                reason = route.absent[int(each["version"])].reason
                yield {**entry, "state": _UNAVAILABLE, "reason": reason}
            else:  # LOADING and UNLOADING are the same to both.
                yield {**entry, "state": "READY" if each["state"] == "AVAILABLE" else each["state"]}
