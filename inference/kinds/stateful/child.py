"""The process that holds a stateful model and its sequences for all the replicas of a server."""

import asyncio
import logging
import os
from contextlib import suppress
from functools import partial

from inference.engine import memory
from inference.engine.errors import LoadError, ServingError
from inference.engine.execution.slot import Outputs
from inference.engine.isolation.messages import Failure
from inference.engine.isolation.supervisor import Supervisor
from inference.engine.kind import Host
from inference.engine.lifecycle.faults import FaultLog
from inference.kinds.stateful.messages import Cancel, Fault, Packed, Result, Started, Submit
from inference.kinds.stateful.stateful import Stateful
from inference.process import cores, frames
from inference.process.channel import READ_BYTES, Channel
from inference.process.parent import accept, serve_parent
from registry.contract.specs import Spec

logger = logging.getLogger(__name__)


class _Server(FaultLog):
    def __init__(self) -> None:
        super().__init__()
        self._loop = asyncio.get_running_loop()
        self._model: Stateful | LoadError | None = None
        self._writers: list[asyncio.StreamWriter] = []  # Of the replicas that have sent a request.

    def record(self, spec: Spec, cause: str, text: str) -> None:
        """One replica reports a fault, so that it counts once."""
        for writer in self._writers[:1]:
            self._loop.call_soon_threadsafe(_send, writer, Fault(cause, text))

    async def serve(self, replica: Channel) -> None:
        reader, writer = await asyncio.open_unix_connection(sock=replica.socket)
        running: dict[int, asyncio.Future[Outputs]] = {}
        expected: object = tuple[Spec, float]
        with suppress(ConnectionError):
            while data := await reader.read(READ_BYTES):
                for message in replica.reader.feed(data, expected):
                    if isinstance(message, Submit):
                        self._submit(message, running, writer)
                    elif not isinstance(message, Cancel):
                        _send(writer, self._load(*message))
                        expected = Submit | Cancel
                    elif future := running.get(message.id):
                        future.cancel()
        for future in running.values():
            future.cancel()
        self._writers = [each for each in self._writers if each is not writer]
        writer.close()

    def _load(self, spec: Spec, scan_seconds: float) -> Started | Failure:
        if not self._model:
            spare = memory.spare(memory.default_budget(), spec.info.memory)
            host = Host(
                on_fault=partial(os._exit, 1),  # The replicas then load the model anew.
                sequence_scan_seconds=scan_seconds,
                supervisor=Supervisor(self, lambda: spare),
                isolates=True,
            )
            try:
                self._model = Stateful(spec, host)
            except LoadError as error:
                self._model = error
        if isinstance(model := self._model, LoadError):
            return Failure.of(model)
        return Started(model.signature, model.device, model.from_cache)

    def _submit(
        self,
        request: Submit,
        running: dict[int, asyncio.Future[Outputs]],
        writer: asyncio.StreamWriter,
    ) -> None:
        number = request.id

        def reply(future: asyncio.Future[Outputs]) -> None:
            del running[number]
            if future.cancelled():
                return
            if error := future.exception():
                refuse(error)
            else:
                _send(writer, Result(number, [*map(Packed.of, future.result())]))

        def refuse(error: BaseException) -> None:
            if not isinstance(error, ServingError):
                logger.error("A step failed", exc_info=error)
                error = ServingError("The server failed. Its log has the details.")
            _send(writer, Result(number, [], Failure.of(error)))

        assert isinstance(self._model, Stateful)
        if writer not in self._writers:
            self._writers.append(writer)
        tensors = {name: packed.tensor() for name, packed in request.tensors.items()}
        try:
            running[number] = self._model.submit(tensors, request.max_seconds, request.step)
        except Exception as error:
            refuse(error)
        else:
            running[number].add_done_callback(reply)


def _send(writer: asyncio.StreamWriter, message: object) -> None:
    if not writer.is_closing():
        writer.write(frames.encode(message))


async def _main(broker: Channel) -> None:
    cores.follow_quota()
    server = _Server()
    async with asyncio.TaskGroup() as tasks:
        loop = asyncio.get_running_loop()
        loop.add_reader(broker.socket, lambda: tasks.create_task(server.serve(accept(broker)[0])))
        await asyncio.Event().wait()


if __name__ == "__main__":
    serve_parent(lambda broker: asyncio.run(_main(broker)))
