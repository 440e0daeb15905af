"""Where a server listens, and who may call it there."""

import socket
from typing import NamedTuple

from django.conf import settings

from inference.dataplane.access import Access, is_loopback
from inference.protocols.sockets import listen
from vinoteca.server.running import Tls


class Port(NamedTuple):
    hosts: tuple[str, ...]  # Resolved.
    number: int

    @property
    def most_public(self) -> str:
        """The address whose access rule applies to all of the port's addresses."""
        return min(self.hosts, key=is_loopback)

    def listen(self, *, shared: bool = False) -> list[socket.socket]:
        return [listen(host, self.number, shared=shared) for host in self.hosts]


class Ports(NamedTuple):
    rest: Port | None
    grpc: Port | None

    @property
    def main(self) -> Port:
        port = self.rest or self.grpc
        assert port
        return port

    @property
    def need_a_key(self) -> bool:
        return any(access_on(port.most_public) is Access.KEY for port in self if port)


def tls() -> Tls | None:
    return Tls(settings.TLS_CERTIFICATE, settings.TLS_KEY) if settings.TLS_CERTIFICATE else None


def access_on(bind_address: str | None) -> Access:
    return Access.of(
        bind_address, allow_anonymous=settings.ALLOW_ANONYMOUS, require_key=settings.REQUIRE_KEY
    )


def configure_access(bind_address: str | None) -> Access:
    access = access_on(bind_address)
    settings.KEY_REQUIRED = access is Access.KEY
    return access


def replica_name(address: str, port: int) -> str:
    return f"{socket.gethostname()} {address}:{port}"
