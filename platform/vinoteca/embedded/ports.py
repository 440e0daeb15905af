"""A `Server`'s REST and gRPC listeners. They are optional, so their libraries load lazily."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager

from inference.dataplane.plane import DataPlane
from inference.protocols.routing import Services
from inference.protocols.sockets import listen
from inference.protocols.tfs.reload import Reloader
from registry.contract.limits import GRACE_SECONDS


@asynccontextmanager
async def rest(plane: DataPlane, reload: Reloader, address: str, port: int) -> AsyncIterator[int]:
    from inference.protocols.router import Router
    from vinoteca.server.uvicorn_server import Server

    router = Router(Services(plane, reload, strict_readiness=False))
    with listen(address, port) as listener, _quiet_uvicorn():
        access = logging.getLogger("uvicorn.access")
        saved = access.handlers, access.propagate
        server = Server(router)  # uvicorn turns the access log off process-wide; undo that.
        access.handlers, access.propagate = saved
        server.config.ws = "none"
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            await serving


@contextmanager
def _quiet_uvicorn() -> Iterator[None]:
    """The host program may use uvicorn too, so this thread logs only warnings and errors there."""
    ours = threading.get_ident()

    def wanted(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.WARNING or threading.get_ident() != ours

    with ExitStack() as undo:
        for logger in map(logging.getLogger, ("uvicorn.access", "uvicorn.error")):
            logger.addFilter(wanted)
            undo.callback(logger.removeFilter, wanted)
        yield


@asynccontextmanager
async def grpc(plane: DataPlane, address: str, port: int) -> AsyncIterator[int]:
    from inference.protocols.grpc.server import start

    running = await start(plane, address, port)
    try:
        yield running.port
    finally:
        await running.stop(GRACE_SECONDS)
