"""A child for the tests. It sends each message back, unless the message is one of its commands."""

import os
import signal
import sys
from typing import Any

from inference.process.parent import serve_parent


def echo(channel):
    while True:
        for message in channel.receive(Any):
            match message:
                case {"signal": number}:
                    signal.raise_signal(number)
                case {"exit": text}:
                    print(text)
                    sys.exit(3)
                case "half a frame":
                    channel.socket.sendall(b"\0\0")
                case "pid":
                    channel.send(os.getpid())
                case _:
                    channel.send(message)


if __name__ == "__main__":
    serve_parent(echo)
