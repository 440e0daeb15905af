"""The states of versions, under OpenVINO Model Server's names."""

from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from typing import Any

from inference.engine.errors import ModelNotFound, NotReady, ServingError
from inference.engine.lifecycle.catalogue import Catalogue, VersionSelector
from registry.contract.releases import DEFAULT
from registry.contract.specs import Grant, Route

_NO_ROUTE = Route({})  # For a model that has been deleted, and is not unloaded yet.


def config_status(catalogue: Catalogue, grant: Grant | None) -> dict[str, Any]:
    states = _States(catalogue)
    names = sorted({*catalogue.snapshot.routes, *states.loaded})
    return {
        name: states.of(name, states.numbers(name))
        for name in names
        if not grant or grant.covers(name)
    }


def model_status(
    catalogue: Catalogue, name: str, selector: VersionSelector = None
) -> dict[str, Any]:
    """The status of all versions, of the selected version, or of an alias's versions."""
    states, route = _States(catalogue), catalogue.snapshot.routes.get(name)
    numbers = states.numbers(name)
    if not (route or numbers):
        if catalogue.snapshot.revision < 0:
            raise NotReady("The server is starting.")
        raise ModelNotFound(f"There is no model named '{name[:200]}'.")
    route = route or _NO_ROUTE
    if isinstance(selector, int):
        if selector not in numbers:
            known = ", ".join(map(str, sorted(numbers))) or "none"
            raise ModelNotFound(f"Model '{name}' has no version {selector}. Its versions: {known}.")
        numbers = {selector}
    elif selector:
        if selector != DEFAULT and selector not in route.aliases:
            known = ", ".join(route.aliases) or "none"
            raise ModelNotFound(f"Model '{name}' has no alias '{selector}'. Its aliases: {known}.")
        numbers &= route.weights(selector).keys()
    return states.of(name, numbers)


class _States:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._routes = catalogue, catalogue.snapshot.routes
        self.loaded: dict[str, set[int]] = defaultdict(set)
        for servable in catalogue.servables():
            self.loaded[servable.spec.name].add(servable.spec.version)

    def numbers(self, name: str) -> set[int]:
        route = self._routes.get(name, _NO_ROUTE)
        return {*route.specs, *route.absent, *self.loaded.get(name, ())}

    def of(self, name: str, numbers: Collection[int]) -> dict[str, Any]:
        route, statuses = self._routes.get(name, _NO_ROUTE), []
        for number in sorted(numbers):
            state, failure = self._state(name, route, number)
            status = {"error_code": "OK", "error_message": "OK"}
            if failure:
                code = "FAILED_PRECONDITION" if _is_pipeline(route, number) else "UNKNOWN"
                status = {"error_code": code, "error_message": failure}
            statuses.append({"version": str(number), "state": state, "status": status})
        # The key is not "error", which clients take to mean that their request failed.
        problem = {"problem": route.problem} if route.problem else {}
        return {"model_version_status": statuses, **problem}

    def _state(self, name: str, route: Route, number: int) -> tuple[str, str]:
        """The state, and any failure. OVMS has no failed state, so a failure stays LOADING."""
        if spec := route.specs.get(number):
            try:
                self._catalogue.describe(name, number)
            except ServingError:
                return "LOADING", self._failures.get(spec.version_id, "")
            # `describe` also succeeds while a version is unloaded to make room for its reload.
            available = route.on_demand or number in self.loaded.get(name, ())
            return "AVAILABLE" if available else "LOADING", ""
        if number in self.loaded.get(name, ()):
            return "UNLOADING", ""
        absence = route.absent[number]
        if absence.failed:
            return "LOADING", absence.reason
        return "LOADING" if absence.pending else "END", ""

    @cached_property
    def _failures(self) -> dict[int, str]:
        return {each.version_id: each.error for each in self._catalogue.reports() if each.error}


def _is_pipeline(route: Route, number: int) -> bool:
    spec = route.specs.get(number)
    return bool(spec.info.pipeline) if spec else route.absent[number].pipeline
