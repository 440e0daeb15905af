"""The flags for a server that others reach: TLS of its own, or a proxy in front of it."""

import ssl
from typing import Any

import click

from vinoteca.cli.options import all_of, option

_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True)
options = all_of(
    option("tls_certificate", type=_FILE, help="Use TLS on every port, with this PEM chain."),
    option("tls_key", type=_FILE, help="Its private key, unless that is in the same file."),
    option(
        "public_url",
        help="Where browsers reach this server, as in https://models.example.com or "
        "https://example.com/ml. Inference then needs a key on loopback too.",
    ),
)


def check(flags: dict[str, Any]) -> None:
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
