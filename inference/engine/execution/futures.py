"""Wraps a coroutine in the plain future that a servable's `submit` returns."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


def as_future(work: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
    """Unlike a task, the future lets its holder set a result or an exception. Ending the future in
    any way cancels the work."""
    loop = asyncio.get_running_loop()
    task, future = loop.create_task(work), loop.create_future()

    def pass_on(_: object) -> None:
        error = None if task.cancelled() else task.exception()
        if future.done():
            return
        if task.cancelled():
            future.cancel()
        elif error:
            future.set_exception(error)
        else:
            future.set_result(task.result())

    task.add_done_callback(pass_on)
    future.add_done_callback(lambda _: task.cancel())
    return future
