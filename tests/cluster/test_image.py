"""Builds the Dockerfile with buildah, on a Debian base made here, and calls a model in it."""

import json
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests import checkouts
from tests.cluster import compose
from tests.server import free_port, wait_for

pytestmark = pytest.mark.image


def call(*command):
    return checkouts.call(*command).strip()


@pytest.fixture
def buildah(tmp_path, monkeypatch):
    monkeypatch.setenv("BUILDAH_ISOLATION", "chroot")
    places = ["--root", tmp_path / "images", "--runroot", tmp_path / "run"]
    command = [compose.program("buildah"), "--storage-driver", "vfs", *places]
    yield command
    call(*command, "rm", "--all")
    call(*command, "rmi", "--all", "--force")


@pytest.fixture
def base(buildah, tmp_path):
    """In place of debian:12-slim. It trusts what this machine does, as a proxy may require."""
    trusted = "/usr/local/share/trusted.pem"
    hook = f"--customize-hook=upload /etc/ssl/certs/ca-certificates.crt {trusted}"
    archive = tmp_path / "base.tar"
    call(compose.program("mmdebstrap"), "--variant=minbase", hook, "bookworm", archive)
    container = call(*buildah, "from", "scratch")
    call(*buildah, "add", container, archive, "/")
    path = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    call(*buildah, "config", "--env", f"PIP_CERT={trusted}", "--env", path, container)
    call(*buildah, "commit", "--rm", container, "base")
    archive.unlink()
    return "localhost/base"


def test_the_image_serves_the_example_as_a_user_other_than_root(buildah, base, tmp_path):
    call(*buildah, "build", "--build-arg", f"BASE={base}", "--tag", "vinoteca", compose.ROOT)
    config = json.loads(call(*buildah, "inspect", "--type", "image", "vinoteca"))["OCIv1"]["config"]
    container, port = call(*buildah, "from", "localhost/vinoteca"), str(free_port())
    inside = [*buildah, "run", "--env", f"VINOTECA_REST_PORT={port}", container, "--"]
    assert call(*inside, "id", "-u") == "10001"
    driver = call(*inside, "cat", "/etc/OpenCL/vendors/intel.icd")
    plugin = call(*inside, "find", "/opt/vinoteca", "-name", "libopenvino_intel_gpu_plugin.so")
    assert not re.search(r"lib(OpenCL|igd)\S* => not found", call(*inside, "ldd", driver, plugin))

    # It shares this machine's network, so it must not listen on every address.
    flags = ["--example", "--rest_bind_address", "127.0.0.1", "--require_key"]
    log = tmp_path / "log"
    with log.open("w") as output:
        command = [*inside, *config["Entrypoint"], *config["Cmd"], *flags]
        server = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True)
    try:
        curl = wait_for(lambda: re.search(r"curl .*'\n", Path(log).read_text("utf-8")))[0]
        assert json.loads(call("sh", "-c", curl))["outputs"][0]["data"] == [32, 212]
        _, check = compose.read()["services"]["server"]["healthcheck"]["test"]
        assert call(*inside, "sh", "-c", check) == '{"ready":true}'
    finally:
        # buildah gives the container a session of its own, and passes no signal on.
        for process in psutil.Process(server.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        server.terminate()
        server.wait(30)
        print(log.read_text("utf-8"))
