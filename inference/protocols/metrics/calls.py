"""Counts a text request, whose answer may outlive the call that began it."""

import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

from inference.engine.catalogue import Loaded
from inference.engine.pool import Pool
from inference.protocols.metrics.tally import Tally


@asynccontextmanager
async def counted(
    pool: Pool,
    tally: Tally,
    api: str,
    stream: bool,
    called: tuple[str, int | None],
    reply: ExitStack,
) -> AsyncIterator[Loaded]:
    """Borrows a servable. The request is counted when `reply` closes, as a failure if by error."""
    started, served = time.monotonic(), 0

    def count(kind: object, *_: object) -> None:
        call = api, "Stream" if stream else "Unary", called[0], served
        if kind:
            tally.failed(call)
        else:
            tally.succeeded(call, started)

    reply.push(count)
    async with pool.borrow(*called) as servable:
        served = servable.spec.version
        yield servable
