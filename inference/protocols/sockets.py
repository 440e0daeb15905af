"""Opens a port, for HTTP or for gRPC."""

import socket

BACKLOG = 2048


def listen(
    address: str, port: int, *, shared: bool = False, dual_stack: bool = False
) -> socket.socket:
    """Linux spreads new connections evenly over the sockets that share a port."""
    listener = socket.create_server(
        (address, port),
        family=socket.AF_INET6 if ":" in address else socket.AF_INET,
        backlog=BACKLOG,
        reuse_port=shared,
        dualstack_ipv6=dual_stack,
    )
    # Accepted connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.setblocking(False)
    return listener
