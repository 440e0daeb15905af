"""What `vinoteca serve` prints for the person who started it."""

import ipaddress
import shlex
import socket
import sys
import time

import click
from django.conf import settings

from inference.engine.errors import ServingError
from inference.engine.pool import Pool
from vinoteca import __version__
from vinoteca.first_start import EXAMPLE, Seeded

_EXAMPLE_BODY = '{"inputs":[{"name":"celsius","datatype":"FP32","shape":[2],"data":[0,100]}]}'


def base_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = "::1" if ":" in host else "127.0.0.1"
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def greet(url: str, seeded: Seeded) -> None:
    if seeded.generated_password:
        password = f"{click.style(seeded.generated_password, bold=True)}  (shown only this once)"
    elif seeded.first_start:
        password = "the value of VINOTECA_ADMIN_PASSWORD"
    else:
        program = [sys.executable, "-m", "vinoteca", "manage", "--data_dir", str(settings.DATA_DIR)]
        password = f"as before. To set a new one:\n    {shlex.join(program)} changepassword admin"
    inference = "needs an API key, from the admin" if settings.KEY_REQUIRED else "needs no key"
    click.echo(
        f"\nVinoteca {__version__}\n"
        f"  Admin:     {url}/admin/\n"
        "  User:      admin\n"
        f"  Password:  {password}\n"
        f"  Inference: {url}/v2 {inference}\n"
        f"  Data:      {settings.DATA_DIR}\n"
    )


def offer_example(url: str, pool: Pool) -> None:
    """Prints a request once it will work, if the example model is there. It blocks meanwhile."""
    for _ in range(1200):
        try:
            inputs = pool.find(EXAMPLE).spec.findings.signature.inputs
        except ServingError as error:
            if error.status != 503:
                return
            time.sleep(0.1)
            continue
        if [spec.name for spec in inputs] == ["celsius"]:
            key = ' -H "Authorization: Bearer $VINOTECA_API_KEY"' if settings.KEY_REQUIRED else ""
            click.echo(
                "\nThe example model is serving. Try it:\n"
                f"  curl {url}/v2/models/{EXAMPLE}/infer{key} -d '{_EXAMPLE_BODY}'\n"
            )
        return
