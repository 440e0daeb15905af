"""The server's end of one connection to a model process. It carries one command at a time."""

import asyncio
import math
import select
import time
from collections.abc import Sequence

from inference.engine.errors import ServingError
from inference.engine.execution.slot import Inputs, Outputs
from inference.engine.isolation import messages
from inference.engine.isolation.shared_memory import SharedMemory, cost_to_pack
from inference.process import frames
from inference.process.channel import READ_BYTES, Channel, Disconnected
from inference.process.children import BaseChild

Results = Sequence[Outputs | ServingError]

_INLINE_BYTES = 4 << 20  # Copying this much takes about a millisecond.
_KEPT_BYTES = 32 << 20


class Connection:
    def __init__(self, child: BaseChild) -> None:
        self._shared = SharedMemory()
        self._channel = Channel(child.connect(self._shared.file.fileno()))
        self._channel.socket.setblocking(False)
        self.used_at = time.monotonic()
        self.deadline = math.inf  # For the reply to the current command, by `time.monotonic`.

    def is_overdue(self, now: float) -> bool:
        """A reply that waits for a busy event loop is not the model's delay."""
        if now < self.deadline:
            return False
        (poller := select.poll()).register(self._channel.socket, select.POLLIN)
        return not poller.poll(0) and now >= self.deadline

    @property
    def worth_keeping(self) -> bool:
        """Closing a connection is what frees its shared memory."""
        return self._shared.size <= _KEPT_BYTES

    def close(self) -> None:
        self._channel.socket.close()
        self._shared.close()

    def call(self, command: messages.Load | messages.Unload, seconds: float) -> messages.LoadReply:
        """Blocks. Raises `Disconnected` if the process ends."""
        self.deadline = time.monotonic() + seconds
        self._channel.unsent += frames.encode(command)
        reply: messages.LoadReply = self._channel.receive(messages.LoadReply)[0]
        self.deadline = math.inf
        return reply

    async def run(self, key: int, slot: int, batch: Sequence[Inputs], seconds: float) -> Results:
        """Raises `Disconnected` if the process ends."""
        loop, socket = asyncio.get_running_loop(), self._channel.socket
        if cost_to_pack(batch) <= _INLINE_BYTES:
            frame = self._encode(key, slot, batch)
        else:
            frame = await asyncio.to_thread(self._encode, key, slot, batch)
        self.deadline = time.monotonic() + seconds
        try:
            await loop.sock_sendall(socket, frame)
            while data := await loop.sock_recv(socket, READ_BYTES):
                self.deadline = math.inf
                for reply in self._channel.reader.feed(data, messages.RunReply):
                    if _size_of(reply) <= _INLINE_BYTES:
                        return self._decode(reply)
                    return await asyncio.to_thread(self._decode, reply)
        except ConnectionError:
            pass
        raise Disconnected

    def _encode(self, key: int, slot: int, batch: Sequence[Inputs]) -> bytes:
        return frames.encode(messages.Run(key, slot, self._shared.pack(batch)))

    def _decode(self, reply: messages.RunReply) -> Results:
        return [
            each.error()
            if isinstance(each, messages.Failure)
            else self._shared.unpack(each, copy=True)
            for each in reply
        ]


def _size_of(reply: messages.RunReply) -> int:
    """Roughly, in bytes."""
    return sum(
        4 * math.prod(packed.shape)
        for each in reply
        if isinstance(each, messages.Tensors)
        for packed in (*each.values, *(each.state or {}).values())
    )
