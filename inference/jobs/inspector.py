"""The process in which a warm job meets OpenVINO. It reads a `Source` and writes `Message`s."""

import os
import sys

import msgspec

from inference.engine.errors import LoadError
from inference.engine.inspection import inspect_model
from inference.jobs.messages import Message
from inference.lifeline import watch_parent
from registry.specs import Source


def main() -> None:
    # Native libraries print too, so messages get the real output and all else goes to stderr.
    messages = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def send(message: Message) -> None:
        messages.write(msgspec.json.encode(message) + b"\n")
        messages.flush()

    source = msgspec.json.decode(sys.stdin.buffer.readline(), type=Source)
    watch_parent(lambda: os._exit(1))
    try:
        send(Message(findings=inspect_model(source, lambda step: send(Message(step=step)))))
    except LoadError as error:
        send(Message(error=str(error)))


if __name__ == "__main__":
    main()
