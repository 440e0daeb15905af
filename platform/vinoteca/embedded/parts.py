"""Starts the parts of a `Server`, and stops them in the opposite order."""

import math
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from inference import tracing
from inference.dataplane.access import Access
from inference.dataplane.authorizer import Authorizer
from inference.dataplane.metrics.counters import Metrics
from inference.dataplane.plane import DataPlane
from inference.engine.errors import LoadError, ServingError
from inference.engine.execution import executors
from inference.engine.lifecycle.manager import Options
from inference.engine.lifecycle.pool import Pool
from inference.protocols.tfs.reload import Reloader, ReloadFailed
from registry.contract import scopes
from registry.contract.limits import GRACE_SECONDS
from registry.contract.specs import FILE_KEY
from registry.ovms.scan import Origin
from vinoteca.embedded.checks import Checks
from vinoteca.embedded.follower import FileFollower
from vinoteca.embedded.loop import LoopThread

_open_servers: set[object] = set()
_open_servers_lock = threading.Lock()


class Parts:
    def __init__(self, stack: ExitStack, options: Options, max_request_bytes: int) -> None:
        self._stack = stack
        stack.enter_context(_shared_threads())
        if tracer := tracing.start():
            stack.callback(tracer.close)
        self._scratch = Path(tempfile.mkdtemp(prefix="vinoteca-"))
        # A TemporaryDirectory would also be removed by any forked process that exits.
        stack.callback(shutil.rmtree, self._scratch, ignore_errors=True)
        self.loop = stack.enter_context(closing(LoopThread()))
        self.pool = pool = stack.enter_context(closing(Pool(options)))
        stack.callback(self.loop.drain, GRACE_SECONDS)
        self.plane = DataPlane(
            pool, Authorizer(Access.ANYONE, pool), Metrics(pool), max_request_bytes, tracer=tracer
        )

    def follow(
        self, origin: Origin, cache: Path | None, limit: int, extension: str, key: str, poll: float
    ) -> None:
        """Returns once loading has ended. A bad entry in a config file fails only its model."""
        checks = Checks(self._scratch, cache, extension, limit)
        follower = FileFollower(
            origin, self.pool, checks, {scopes.digest(key): FILE_KEY} if key else {}
        )
        self._stack.callback(follower.close)
        self.reload = Reloader(self.pool, follower.reload)
        try:
            self.loop.run(self.reload(math.inf))
        except ReloadFailed as error:
            if self.pool.snapshot.revision < 0:
                raise LoadError(str(error)) from None
        if origin.entry:
            try:
                self.pool.catalogue.describe(origin.entry.name)
            except ServingError as error:
                raise LoadError(f"{origin.entry.base_path} cannot be served. {error}") from None
        follower.start_polling(poll)

    def plane_for(self, access: Access) -> DataPlane:
        return replace(self.plane, authorizer=self.plane.authorizer.with_access(access))

    def open(self, port: AbstractAsyncContextManager[int]) -> int:
        number = self.loop.run(port.__aenter__())
        self._stack.callback(lambda: self.loop.run(port.__aexit__(None, None, None)))
        return number


@contextmanager
def _shared_threads() -> Iterator[None]:
    """Some threads are shared by every `Server`, so the last server to close ends them."""
    with _open_servers_lock:
        _open_servers.add(token := object())
    try:
        yield
    finally:
        with _open_servers_lock:
            _open_servers.remove(token)
            if not _open_servers:
                executors.end_all()
                for thread in threading.enumerate():  # These threads are already exiting.
                    if isinstance(thread, threading.Timer) and thread.name == "vinoteca-shrink":
                        thread.cancel()
                    if thread.name.startswith(
                        ("vinoteca-slot", "vinoteca-child", "vinoteca-shrink")
                    ):
                        thread.join()
                    elif thread.name == "vinoteca-node":
                        thread.join(1)  # With a timeout, since a custom node may hang.
