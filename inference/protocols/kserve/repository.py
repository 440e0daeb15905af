"""Triton's model repository calls, shared by REST and gRPC."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from inference.dataplane.access import Access
from inference.dataplane.authorizer import Caller
from inference.dataplane.plane import DataPlane, SetEnabled
from inference.engine.errors import (
    BadRequest,
    DeadlineExceeded,
    LoadError,
    ModelNotFound,
    NotOffered,
    NotReady,
    ServingError,
)
from inference.engine.lifecycle.catalogue import Catalogue
from inference.protocols.tfs.reload import TIMEOUT_SECONDS
from inference.protocols.tfs.status import config_status
from registry.contract import scopes
from registry.contract.specs import Grant, Route

_POLL_SECONDS = 0.02


class Refused(ServingError):
    """The registry will not load or unload this model."""

    status = 412
    code = "refused"


class Repository:
    def __init__(self, plane: DataPlane) -> None:
        self._plane, self._pool = plane, plane.pool
        self._requiring_key = plane.authorizer.with_access(Access.KEY)

    def index(self, caller: Caller, *, only_ready: bool) -> list[dict[str, str]]:
        grant = self._plane.authorizer.check(caller, scopes.CAN_DESCRIBE)
        entries = _index_entries(self._pool.catalogue, grant)
        return [each for each in entries if each["state"] == "READY" or not only_ready]

    def admit(self, caller: Caller, name: str) -> tuple[SetEnabled, Grant]:
        """Loading and unloading need a key even where nothing else does."""
        if not self._plane.set_enabled:
            raise NotOffered(
                "This server has no registry, so it does not load or unload on request. Change "
                "its config file and reload that."
            )
        grant = self._requiring_key.check(caller, scopes.CAN_MANAGE, name)
        assert grant
        return self._plane.set_enabled, grant

    async def load(self, caller: Caller, name: str, parameters: Iterable[str]) -> None:
        """Returns once this replica answers the requests that name no version."""
        set_enabled, grant = self.admit(caller, name)
        for parameter in parameters:
            if parameter == "config" or parameter.startswith("file:"):
                raise BadRequest(
                    f"The parameter '{parameter[:100]}' is not supported. Send files and settings "
                    "to /api/models/, and then load."
                )
        deadline = await self._apply(set_enabled, name, True, grant)
        while not await self._serves(name):
            await _sleep_or_time_out(name, deadline)

    async def unload(self, caller: Caller, name: str) -> None:
        """Returns once this replica refuses new requests for the model. Running ones finish."""
        set_enabled, grant = self.admit(caller, name)
        deadline = await self._apply(set_enabled, name, False, grant)
        await _until(lambda: not _is_unloading(self._pool.catalogue, name), name, deadline)

    async def _apply(
        self, set_enabled: SetEnabled, name: str, enabled: bool, grant: Grant
    ) -> float:
        """Waits until the catalogue has the change, and returns the deadline for what follows."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        revision = await _on_own_thread(partial(set_enabled, name, enabled, grant))
        await _until(lambda: self._pool.catalogue.snapshot.revision >= revision, name, deadline)
        return deadline

    async def _serves(self, name: str) -> bool:
        """False while the model may still load. Raises if the model never will."""
        try:
            with suppress(DeadlineExceeded):  # A request's deadline, which is shorter than ours.
                await self._pool.obtain(name)  # This also loads an on-demand model.
                self._pool.catalogue.describe(name)  # A pipeline needs its models too.
                return True
        except (ModelNotFound, NotReady) as error:
            if isinstance(error, ModelNotFound) or _has_failed(self._pool.catalogue, name):
                raise LoadError(f"Model '{name}' does not serve. {error}") from None
        return False


def _on_own_thread(work: Callable[[], int]) -> asyncio.Future[int]:
    """`work` may block for minutes. On an executor it would take a thread away from decoding
    requests, and hold up the process's exit."""
    future: Future[int] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=run, name="vinoteca-repository", daemon=True).start()
    return asyncio.wrap_future(future)


def _has_failed(catalogue: Catalogue, name: str) -> bool:
    """Whether the version that is to answer has failed to load, or a model of its pipeline."""
    version, route = catalogue.choose(name, None), catalogue.snapshot.routes.get(name)
    spec = route.specs.get(version) if route else None
    members = spec.info.pipeline.definition.members if spec and spec.info.pipeline else ()
    needed = {(member, catalogue.choose(member, number or None)) for member, number in members}
    needed.add((name, version))
    return any((f.spec.name, f.spec.version) in needed for f in catalogue.failures())


def _is_unloading(catalogue: Catalogue, name: str) -> bool:
    route = catalogue.snapshot.routes.get(name)
    enabled_again = route is not None and route.enabled
    return not enabled_again and any(each.spec.name == name for each in catalogue.servables())


async def _until(condition: Callable[[], bool], name: str, deadline: float) -> None:
    while not condition():
        await _sleep_or_time_out(name, deadline)


async def _sleep_or_time_out(name: str, deadline: float) -> None:
    if time.monotonic() > deadline:
        raise still_under_way(name)
    await asyncio.sleep(_POLL_SECONDS)


def still_under_way(name: str) -> NotReady:
    return NotReady(f"The change to '{name}' is still under way. The index shows how it goes.")


def _index_entries(catalogue: Catalogue, grant: Grant | None) -> Iterator[dict[str, str]]:
    """Every version of every model, with its state under Triton's name for that state."""
    for name, model in config_status(catalogue, grant).items():
        route = catalogue.snapshot.routes.get(name, Route({}))
        if not model["model_version_status"]:
            reason = route.problem or "It has no versions yet."
            yield {"name": name, "state": "UNAVAILABLE", "reason": reason}
        for each in model["model_version_status"]:
            entry = {"name": name, "version": each["version"]}
            if each["status"]["error_code"] != "OK":
                yield {**entry, "state": "UNAVAILABLE", "reason": each["status"]["error_message"]}
            elif each["state"] == "END":
                reason = route.absent[int(each["version"])].reason
                yield {**entry, "state": "UNAVAILABLE", "reason": reason}
            else:  # LOADING and UNLOADING are the same to both.
                yield {**entry, "state": "READY" if each["state"] == "AVAILABLE" else each["state"]}
