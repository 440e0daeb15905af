"""The flags that say where `serve` listens, and whether with TLS or behind a proxy."""

import socket
import ssl
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from inference.process.claims import claim
from vinoteca.cli.options import all_of, option

if TYPE_CHECKING:
    from vinoteca.server.ports import Port, Ports

_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True)
options = all_of(
    option(
        "rest_port",
        type=click.IntRange(0, 65535),
        default=8000,
        help="The HTTP port. 0 turns HTTP off, including the admin.",
    ),
    option(
        "rest_bind_address",
        default="127.0.0.1",
        help="The address to listen on, or several with commas between. Except on loopback, "
        "inference needs an API key.",
    ),
    option("port", type=click.IntRange(0, 65535), default=0, help="The gRPC port. 0 is off."),
    option("grpc_bind_address", help="The address for gRPC. By default, --rest_bind_address."),
    option("tls_certificate", type=_FILE, help="Use TLS on every port, with this PEM chain."),
    option("tls_key", type=_FILE, help="The private key, if not in the certificate's file."),
    option(
        "public_url",
        help="Where browsers reach this server, as in https://models.example.com or "
        "https://example.com/ml. Inference then needs a key on loopback too.",
    ),
)


def check_tls(flags: dict[str, Any]) -> None:
    certificate, key = flags["tls_certificate"], flags["tls_key"]
    if key and not certificate:
        raise click.UsageError("--tls_key goes with --tls_certificate.")
    try:
        if certificate:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except ssl.SSLError as error:
        fault = "both must be in PEM, and the key must have no password"
        if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            fault = "the key is another certificate's"
        raise click.UsageError(f"Cannot use --tls_certificate and --tls_key: {fault}.") from None


class Reserved(NamedTuple):
    ports: "Ports"
    listeners: list[socket.socket]  # For HTTP only, since gRPC opens its own sockets.
    claims: list[object]


def reserve(flags: dict[str, Any], *, as_ovms: bool) -> Reserved:
    """Binds the ports, and removes their flags. With `as_ovms`, --port alone opens only gRPC."""
    from inference.protocols.sockets import listen
    from vinoteca.server.ports import Port, Ports

    rest_port, grpc_port = flags.pop("rest_port"), flags.pop("port")
    rest_addresses = flags.pop("rest_bind_address")
    grpc_addresses = flags.pop("grpc_bind_address") or rest_addresses
    source = click.get_current_context().get_parameter_source("rest_port")
    if as_ovms and grpc_port and source is click.core.ParameterSource.DEFAULT:
        rest_port = 0
    if not (rest_port or grpc_port):
        raise click.UsageError("Give --rest_port or --port a number other than 0.")
    if rest_port == grpc_port:
        raise click.UsageError(
            f"--port is for gRPC, and HTTP has {rest_port} already. Change it or --rest_port."
        )
    claims: list[object] = []

    def take(addresses: str, number: int, advice: str) -> tuple["Port | None", list[socket.socket]]:
        if not number:
            return None, []
        sockets = []
        for address in dict.fromkeys(each.strip(" []") for each in addresses.split(",")):
            try:
                if not address:  # An empty address would bind every interface.
                    raise OSError("an address is empty")
                sockets.append(listen(address, number))
                # Replicas listen only once ready. The claim keeps other servers out until then.
                claims.append(claim(str(sockets[-1].getsockname())))
            except (OSError, TypeError) as error:
                reason = (getattr(error, "strerror", "") or str(error)).partition(" (while")[0]
                raise click.ClickException(
                    f"Cannot listen on {address}:{number}: {reason}. Choose another {advice}."
                ) from None
        return Port(tuple(each.getsockname()[0] for each in sockets), number), sockets

    rest, listeners = take(rest_addresses, rest_port, "--rest_port or --rest_bind_address")
    grpc, probes = take(grpc_addresses, grpc_port, "--port or --grpc_bind_address")
    for probe in probes:
        probe.close()
    return Reserved(Ports(rest, grpc), listeners, claims)
