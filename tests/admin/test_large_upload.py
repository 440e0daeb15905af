import subprocess
import time

import psutil
import pytest

from tests import models
from tests.server import KEY, VINOTECA, environment

pytestmark = pytest.mark.release


def test_two_gigabytes_add_under_100_mb_of_memory(default_server, tmp_path):
    files = models.save(models.adder(1), tmp_path)
    with files[1].open("r+b") as weights:
        weights.truncate(2 << 30)
    server = psutil.Process(default_server.process.pid)
    before = server_peak = server.memory_info().rss
    client_peak = 0

    command = [*VINOTECA, "add", "large", *files, "--url", default_server.url]
    with subprocess.Popen(command, env=environment(VINOTECA_API_KEY=KEY)) as process:
        client = psutil.Process(process.pid)
        while process.poll() is None:
            server_peak = max(server_peak, server.memory_info().rss)
            client_peak = max(client_peak, client.memory_info().rss)
            time.sleep(0.01)

    print(f"server: +{(server_peak - before) / 1e6:.0f} MB; client: {client_peak / 1e6:.0f} MB")
    assert process.returncode == 0
    assert default_server.api.get("models/large/versions/1/").json()["size"] > 2 << 30
    assert server_peak - before < 100e6
    assert client_peak < 100e6
