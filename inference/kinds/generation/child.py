"""The process that runs one language model. The pipeline's `step` holds the GIL, and may crash.

Its argument is the descriptor of a socket. It reads a `Spec`, answers with `Started`, and then
takes orders.
"""

import os
import select
import socket
import sys
from collections.abc import Iterator

import msgspec

from inference.engine.errors import ServingError
from inference.kinds.generation.decoding.scheduler import Scheduler
from inference.kinds.generation.messages import Command, Started
from inference.kinds.generation.vocabulary import load_vocabulary
from inference.process.parent_watch import die_with_parent
from registry.contract.specs import Spec


class _Channel:
    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._poller = select.poll()
        self._poller.register(self._socket, select.POLLIN)
        self._unfinished: list[bytes] = []

    def send(self, message: object) -> None:
        self._socket.sendall(msgspec.json.encode(message) + b"\n")

    def receive(self, *, wait: bool) -> Iterator[bytes]:
        """The lines that have arrived; with `wait`, at least one."""
        while self._poller.poll(None if wait else 0):
            if not (data := self._socket.recv(1 << 18)):
                raise ConnectionError
            *ends, rest = data.split(b"\n")
            for end in ends:
                line, self._unfinished = b"".join([*self._unfinished, end]), []
                yield line
            self._unfinished.append(rest)
            if ends:
                return  # A flood of orders must not keep the running requests from their step.


def _serve(channel: _Channel) -> None:
    (line,) = channel.receive(wait=True)
    spec = msgspec.json.decode(line, type=Spec)
    assert spec.info.generation
    try:
        scheduler = Scheduler(spec.source, spec.info.generation, load_vocabulary(spec.source))
        scheduler.warm_up()
    except ServingError as error:
        channel.send(Started(error=str(error)))
        return
    channel.send(Started(device=scheduler.device, usage=scheduler.usage(), slots=scheduler.slots))

    decode = msgspec.json.Decoder(Command).decode
    while True:
        for line in channel.receive(wait=not scheduler.busy):
            if events := scheduler.take(decode(line)):
                channel.send(events)
        if scheduler.busy:
            # Even with no events: it shows that we are alive.
            channel.send([*scheduler.step(), scheduler.usage()])


def main() -> None:
    die_with_parent()
    try:
        _serve(_Channel(int(sys.argv[1])))
    except ConnectionError:
        os._exit(0)


if __name__ == "__main__":
    main()
