"""A real nginx that ends TLS on loopback, with the configuration that the docs give."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.certificates import PEM, UNPROTECTED, certify
from tests.server import free_port, wait_for

_DOCS = Path(__file__).parents[1] / "docs/security.md"
_UNPRIVILEGED = ["unshare", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else []
_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    {temporary}
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate certificate.pem;
        ssl_certificate_key key.pem;
        location / {{ return 418; }}
        {location}
    }}
}}
"""


class Nginx:
    def __init__(self, folder, path):
        self._program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
        if not self._program:
            pytest.skip("needs nginx on the PATH, or in /usr/sbin")
        self._folder, self._path, self._port = folder, path, free_port()
        self.url = f"https://127.0.0.1:{self._port}{path}"
        self.certificate = folder / "certificate.pem"
        certificate, key = certify("proxy", authority=False)
        self.certificate.write_bytes(certificate.public_bytes(PEM))
        (folder / "key.pem").write_bytes(key.private_bytes(*UNPROTECTED))

    @contextmanager
    def before(self, server, *, strips):
        """Whatever is outside the path gets a 418."""
        location = re.search(r"```nginx\n(.*?)```", _DOCS.read_text("utf-8"), re.S)[1]
        location = location.replace("location / ", f"location {self._path}/ ")
        location = location.replace("http://127.0.0.1:8000", server.url + "/" * strips)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
        config = self._folder / "nginx.conf"
        config.write_text(_CONFIG.format(port=self._port, location=location, temporary=temporary))
        command = [*_UNPRIVILEGED, self._program, "-p", self._folder, "-c", config, "-e", "stderr"]
        with subprocess.Popen(command) as process:
            try:
                wait_for(lambda: process.poll() is not None or self._listens())
                assert process.poll() is None, "nginx exited"
                yield
            finally:
                process.kill()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0
