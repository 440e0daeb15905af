"""A replica's gRPC port, if it has one."""

import os
from dataclasses import replace
from functools import partial

import click
from django.conf import settings

from inference.dataplane.plane import DataPlane
from vinoteca.server.ports import Port, access_on, tls
from vinoteca.server.running import Stop


async def start(plane: DataPlane, port: Port | None, *, shared: bool) -> Stop:
    if not port:
        return _nothing
    # Our child processes exec at once, so gRPC need not pause its threads around each fork.
    # It reads this variable on import, so the import has to follow.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    from inference.protocols.grpc import server

    try:
        running = await server.start(
            replace(plane, authorizer=plane.authorizer.with_access(access_on(port.most_public))),
            port.hosts,
            port.number,
            shared=shared,
            strict_readiness=settings.STRICT_READINESS,
            options=settings.GRPC_CHANNEL_ARGUMENTS,
            tls=tls(),
        )
    except OSError as error:  # Another process has taken the port since `serve` tried it.
        message = f"Cannot listen on --port {port.number}: {error.strerror}."
        raise click.ClickException(message) from None
    return partial(running.stop, settings.GRACE_SECONDS)


async def _nothing() -> None:
    pass
