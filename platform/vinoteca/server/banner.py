"""What `vinoteca serve` prints for the person who started it."""

import ipaddress
import os
import shlex
import sys
import threading
import time
from contextlib import closing, suppress

import click
from django.conf import settings
from django.db import Error, connection

from inference.dataplane.access import Access
from registry.models import Model
from registry.reports.status import Fleet
from vinoteca import __version__
from vinoteca.first_start import EXAMPLE, Seeded
from vinoteca.server.ports import Port, Ports, access_on

_EXAMPLE_BODY = '{"inputs":[{"name":"celsius","datatype":"FP32","shape":[2],"data":[0,100]}]}'


def print_banner(ports: Ports, seeded: Seeded, *, example: bool) -> None:
    rest, grpc = ports
    scheme = "https" if settings.TLS_CERTIFICATE else "http"
    url = settings.PUBLIC_URL or (f"{scheme}://{_address(rest)}" if rest else "")
    rows = {
        "Admin": f"{url}/admin/" if rest else "off, like all of HTTP. --rest_port turns it on",
        "User": "admin",
        "Password": _password(seeded),
        "Inference": rest and f"{url}/v2 {_key_note(rest)}",
        "gRPC": grpc and f"{_address(grpc)} {_key_note(grpc)}",
        "API key": seeded.generated_key and f"{seeded.generated_key}  (shown only this once)",
        "Config": settings.ORIGIN.path,
        "Data": settings.DATA_DIR,
        "Database": connection.vendor == "postgresql" and f"PostgreSQL, {_database()}",
        "Files": settings.STORAGE,
    }
    lines = [f"  {label + ':':<11}{value}\n" for label, value in rows.items() if value]
    click.echo(f"\nVinoteca {__version__}\n{''.join(lines)}")
    if example and rest:
        key = seeded.generated_key or "$VINOTECA_API_KEY"
        threading.Thread(target=_offer_example, args=[url, key], daemon=True).start()


def _address(port: Port) -> str:
    if ipaddress.ip_address(host := port.hosts[0]).is_unspecified:
        host = "::1" if ":" in host else "127.0.0.1"
    return f"[{host}]:{port.number}" if ":" in host else f"{host}:{port.number}"


def _key_note(port: Port) -> str:
    keyed = access_on(port.most_public) is Access.KEY
    return "needs an API key, from the admin" if keyed else "needs no key"


def _password(seeded: Seeded) -> str:
    if seeded.generated_password:
        return f"{click.style(seeded.generated_password, bold=True)}  (shown only this once)"
    if seeded.first_start:
        return "the value of VINOTECA_ADMIN_PASSWORD"
    own = [sys.executable, "-m", "vinoteca", "manage", "--data_dir", str(settings.DATA_DIR)]
    # In a container, the deployment files set this to the command that works from the host.
    manage = os.environ.get("VINOTECA_MANAGE_HINT") or shlex.join(own)
    return f"as before. To set a new one:\n    {manage} changepassword admin"


def _database() -> str:
    database = connection.settings_dict
    return f"{database['NAME']} on {database['HOST'] or 'localhost'}"


def _offer_example(url: str, key: str) -> None:
    """Prints a request once it will work, if the example model is there."""
    with closing(connection), suppress(Error):
        for _ in range(1200):
            if not (model := Model.objects.filter(name=EXAMPLE, enabled=True).first()):
                return
            serving = [each for each in Fleet().model_status(model).versions if each.serving]
            if not (info := serving and serving[0].version.info):
                time.sleep(0.25)
                continue
            if [spec.name for spec in info.signature.inputs] == ["celsius"]:
                header = f' -H "Authorization: Bearer {key}"' if settings.KEY_REQUIRED else ""
                click.echo(
                    "\nThe example model is serving. Try it:\n"
                    f"  curl {url}/v2/models/{EXAMPLE}/infer{header} -d '{_EXAMPLE_BODY}'\n"
                )
            return
