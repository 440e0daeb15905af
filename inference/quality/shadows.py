"""Sends copies of live requests to a shadowed version, and counts how its answers compare."""

import asyncio
import logging
import time
from collections import deque
from dataclasses import dataclass, field
from random import random
from typing import NamedTuple

from inference.dataplane.records import RequestRecord
from inference.engine.errors import QueueFull, ServingError
from inference.engine.interfaces import Loaded
from inference.engine.lifecycle.pool import Pool
from inference.protocols.openai.routes import ENDPOINTS
from inference.quality import copies
from inference.quality.answers.base import Answer
from inference.quality.answers.numbers import of_tensors
from inference.quality.asking import ask, ask_tensors
from inference.quality.replies import ALWAYS_READABLE, read_reply
from registry.contract import examples
from registry.contract.specs import ShadowOrder

logger = logging.getLogger(__name__)

_MAX_WAITING, _MAX_WAITING_BYTES = 64, 16 << 20
# While real requests wait, a shadow takes only this share of the time. None would stall a rollout.
_SHARE_WHEN_BUSY = 0.05
_LONGEST_REST_SECONDS = 60


class Outcome(NamedTuple):
    shadow_id: int
    counts: dict[str, float]  # To add to the shadow's columns.
    texts: dict[str, str] = {}


class _Job(NamedTuple):
    order: ShadowOrder
    live_version: int
    copy: copies.Copy


@dataclass
class _Queue:
    jobs: deque[_Job] = field(default_factory=deque)
    size: int = 0
    task: asyncio.Task[None] | None = None


class Shadows:
    """It runs on the event loop. Each model runs one copy at a time."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._queues: dict[str, _Queue] = {}
        self.outcomes: deque[Outcome] = deque(maxlen=100_000)  # Another thread takes them.

    def offer(self, record: RequestRecord, order: ShadowOrder) -> None:
        """Only requests that the live version has answered are copied."""
        is_live = record.selector in (None, "default") and record.version != order.version
        if record.status != 200 or not is_live or random() * 100 >= order.percent:
            return
        queue = self._queues.setdefault(record.name, _Queue())
        has_room = len(queue.jobs) < _MAX_WAITING and queue.size < _MAX_WAITING_BYTES
        if has_room and (copy := copies.take(record)) and _can_be_sent(copy):
            queue.jobs.append(_Job(order, record.version, copy))
            queue.size += copy.size
            queue.task = queue.task or asyncio.create_task(self._drain(record.name, queue))
        else:
            self.outcomes.append(Outcome(order.id, {"skipped": 1}))

    async def _drain(self, name: str, queue: _Queue) -> None:
        try:
            while queue.jobs:
                job, started = queue.jobs.popleft(), time.monotonic()
                queue.size -= job.copy.size
                route = self._pool.snapshot.routes.get(name)
                if route and route.shadow == job.order:
                    outcome = await asyncio.create_task(self._run(name, job))
                    self.outcomes.append(outcome)
                    if self._is_busy():
                        rest = (time.monotonic() - started) / _SHARE_WHEN_BUSY
                        await asyncio.sleep(min(rest, _LONGEST_REST_SECONDS))
        finally:
            del self._queues[name]

    def _is_busy(self) -> bool:
        return not all(each.idle for each in self._pool.catalogue.servables())

    async def _run(self, name: str, job: _Job) -> Outcome:
        skipped = Outcome(job.order.id, {"skipped": 1})
        try:
            async with self._pool.borrow(name, job.live_version) as live:
                baseline = await _live_answer(live, job.copy)
            async with self._pool.borrow(name, job.order.version) as model:
                return await _compare(model, job, baseline)
        except ServingError:  # It is not loaded yet, or the live version is busy.
            return skipped
        except Exception:
            logger.exception("A copy of a request to '%s' could not be compared", name)
            return skipped


def _can_be_sent(copy: copies.Copy) -> bool:
    return bool(copy.chat) or copy.route in (examples.INFER, examples.TASK, *ENDPOINTS)


async def _live_answer(live: Loaded, copy: copies.Copy) -> Answer | None:
    """The live version runs again only if its reply does not hold what is compared. A client's
    chat is seldom greedy, and a transcript may have been subtitles or a stream."""
    if copy.outputs:
        return await asyncio.to_thread(
            of_tensors, copy.outputs, live.spec.info, expects_class=False
        )
    if copy.reply and copy.route in ALWAYS_READABLE:
        return await asyncio.to_thread(read_reply, copy.route, copy.reply, live)
    if copy.chat or copy.route.startswith("audio/trans") or copy.route in ALWAYS_READABLE:
        return (await ask(live, await asyncio.to_thread(copy.body))).answer
    return None


async def _compare(model: Loaded, job: _Job, baseline: Answer | None) -> Outcome:
    copy, compared = job.copy, int(baseline is not None)
    try:
        if copy.inputs is not None:
            answer = (await ask_tensors(model, copy.inputs, list(copy.outputs or ()))).answer
        else:
            answer = (await ask(model, await asyncio.to_thread(copy.body))).answer
    except QueueFull:
        raise
    except Exception as error:  # Even a 400 is its fault, since the live version took this.
        counts = {"errors": 1.0, "compared": compared, "changed": compared}
        return Outcome(job.order.id, counts, {"last_error": str(error).replace("\0", "")[:1000]})
    if answer is None or baseline is None:
        return Outcome(job.order.id, {"answered": 1})
    found = await asyncio.to_thread(answer.compare, baseline)
    counts = {"answered": 1, "compared": 1, "agreed": found.score, "changed": int(found.changed)}
    counts["near_ties"] = int(found.near_tie)
    return Outcome(job.order.id, counts, {"method": baseline.METHOD})
