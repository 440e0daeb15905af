"""The child's side of `Child`."""

import gc
import os
import socket
import sys
from collections.abc import Callable

from inference.process.channel import Channel, Disconnected
from inference.process.parent_watch import die_with_parent


def serve_parent(work: Callable[[Channel], None]) -> None:
    """The main function of a module that `Child` runs. It gives `work` a channel to the parent."""
    die_with_parent()
    gc.freeze()  # Later collections need not search the imported modules.
    os.dup2(2, 1)  # What libraries print belongs in the log.
    connection = socket.socket(fileno=int(sys.argv[1]))
    # A program that inherited the socket would keep it open after this process died.
    connection.set_inheritable(False)
    try:
        work(Channel(connection))
    except Disconnected:
        os._exit(0)


def accept(channel: Channel) -> tuple[Channel, list[int]]:
    """Waits for the next `connect`, and returns the connection and its files."""
    _, descriptors, _, _ = socket.recv_fds(channel.socket, 1, 2)
    if not descriptors:
        raise Disconnected
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return Channel(socket.socket(fileno=descriptors[0])), descriptors[1:]
