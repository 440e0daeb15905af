"""KServe's metadata, statistics and readiness calls, shared by REST and gRPC."""

import asyncio
from importlib.metadata import version as package_version
from typing import Any

from inference.dataplane.authorizer import Caller
from inference.dataplane.plane import DataPlane
from inference.engine.errors import ModelNotFound, NotReady, ServingError
from inference.engine.lifecycle.catalogue import VersionSelector
from inference.protocols.kserve.descriptions import model_config, model_metadata
from inference.protocols.kserve.statistics import model_statistics
from registry.contract import scopes

EXTENSIONS = (
    "binary_tensor_data",
    "classification",
    "generate",
    "model_configuration",
    "model_repository",
    "statistics",
)


class MetadataService:
    def __init__(self, plane: DataPlane, interface: str, *, strict_readiness: bool = False) -> None:
        self._plane, self._pool, self._authorizer = plane, plane.pool, plane.authorizer
        self._interface, self._strict = interface, strict_readiness
        self._counting = plane.metrics.counting
        self._version = package_version("vinoteca")

    def server(self, caller: Caller) -> dict[str, Any]:
        self._authorizer.check(caller, scopes.CAN_DESCRIBE)
        return {"name": "vinoteca", "version": self._version, "extensions": EXTENSIONS}

    def model(self, caller: Caller, name: str, selector: VersionSelector) -> dict[str, Any]:
        self._authorizer.check(caller, scopes.CAN_DESCRIBE, name)
        with self._counting("KServe", "ModelMetadata", self._interface, name) as record:
            spec = self._pool.catalogue.describe(name, selector)
            record.version = spec.version
        return model_metadata(spec, self._pool.catalogue.versions(name))

    def config(self, caller: Caller, name: str, selector: VersionSelector) -> dict[str, Any]:
        self._authorizer.check(caller, scopes.CAN_DESCRIBE, name)
        return model_config(self._pool.catalogue.describe(name, selector))

    async def statistics(
        self, caller: Caller, name: str, selector: VersionSelector
    ) -> dict[str, Any]:
        """No name means every model that the key covers. No selector means every version."""
        grant = self._authorizer.check(caller, scopes.CAN_BROWSE, name)
        catalogue = self._pool.catalogue
        if name and (selector or not catalogue.versions(name)):
            # `describe` raises the reason if there is no such version.
            keys = [(name, catalogue.describe(name, selector).version)]
        else:
            names = [name] if name else sorted(catalogue.snapshot.routes)
            known = (each for each in names if not grant or grant.covers(each))
            keys = [(each, version) for each in known for version in catalogue.versions(each)]
        read = self._plane.read_metrics
        return {"model_stats": await asyncio.to_thread(lambda: model_statistics(keys, read()))}

    def require_ready(self, caller: Caller) -> None:
        self._require_not_stopping()
        if not self._pool.ready:
            raise NotReady("The server is loading its models.")
        if self._strict and (silent := self._pool.catalogue.unavailable_models()):
            named = f": {', '.join(silent[:20])}" if self._may_describe(caller) else ""
            raise NotReady(f"Not every enabled model is serving{named}.")

    def is_ready(self, caller: Caller) -> bool:
        try:
            self.require_ready(caller)
        except ServingError:
            return False
        return True

    def require_model_ready(self, caller: Caller, name: str, selector: VersionSelector) -> None:
        self._require_not_stopping()
        try:
            with self._counting("KServe", "ModelReady", self._interface, name):
                self._pool.catalogue.describe(name, selector)
        except ServingError as error:
            if self._may_describe(caller, name):
                raise
            kind = ModelNotFound if isinstance(error, ModelNotFound) else NotReady
            raise kind("The model is not ready.") from None

    def _require_not_stopping(self) -> None:
        if self._plane.stopping.is_set():
            raise NotReady("The server is stopping.")

    def _may_describe(self, caller: Caller, name: str = "") -> bool:
        """Anyone may probe, but only a caller with access is told why a probe fails."""
        try:
            grant = self._authorizer.check(caller, scopes.CAN_DESCRIBE)
        except ServingError:
            return False
        return not grant or grant.covers(name)
