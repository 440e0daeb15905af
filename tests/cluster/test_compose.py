"""The compose files, and the stack that they describe on a shared volume."""

import json
import re
import subprocess
import sys

import pytest

from tests.cluster import compose
from tests.server import environment, wait_for

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("cluster")]

GPU, NPU = "deploy/compose.gpu.yml", "deploy/compose.npu.yml"


def test_it_needs_no_setting_and_publishes_on_loopback_only():
    config = compose.read()
    services = config["services"]
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert [(port["host_ip"], port["published"]) for port in ports] == [("127.0.0.1", "8000")]
    assert [name for name in services if "healthcheck" not in services[name]] == ["secrets"]
    mounts = [volume for service in services.values() for volume in service["volumes"]]
    assert {volume["source"] for volume in mounts} == set(config["volumes"])


@pytest.mark.parametrize(
    ("overrides", "devices"),
    [([GPU], ["/dev/dri"]), ([NPU], ["/dev/accel"]), ([GPU, NPU], ["/dev/dri", "/dev/accel"])],
)
def test_overrides_give_the_server_and_the_worker_their_devices(overrides, devices):
    services = compose.read(*overrides, RENDER_GID="109")["services"]
    declared = set(
        re.findall(r"^ARG (\w+)", (compose.ROOT / "Dockerfile").read_text("utf-8"), re.M)
    )
    for service in (services["server"], services["worker"]):
        assert [device["source"] for device in service["devices"]] == devices
        assert service["group_add"] == ["109"]
        assert set(service["build"]["args"]) <= declared
    with pytest.raises(ValueError, match="RENDER_GID"):
        compose.read(*overrides)


@pytest.mark.parametrize("overrides", [[GPU], [GPU, NPU]])
def test_the_gpu_override_builds_with_a_current_driver_and_one_for_older_gpus(overrides):
    built = compose.read(*overrides, RENDER_GID="109")["services"]["server"]["build"]["args"]
    drivers = re.findall(r"/intel-opencl-icd(\S*?)_(\d+\.\d+)", built["GPU_DRIVER_URLS"])
    assert (built["BASE"], drivers) == ("ubuntu:24.04", [("", "26.18"), ("-legacy1", "24.35")])


@pytest.fixture(scope="module")
def stack(start_stack):
    with start_stack() as stack:
        yield stack


def test_a_first_start_migrates_once_and_its_log_says_how_to_get_in(stack):
    servers = [stack.server("one"), stack.server("two")]
    workers = [stack.worker("first"), stack.worker("second")]
    for server in servers:
        server.__enter__()
        assert stack.is_healthy("server", VINOTECA_REST_PORT=str(server.port))
    for worker in workers:
        worker.wait()
    assert not stack.sql(
        "SELECT name FROM django_migrations GROUP BY app, name HAVING count(*) > 1"
    )

    first, other = sorted(servers, key=lambda server: "as before" in server.log)
    assert "docker compose exec server vinoteca manage changepassword admin" in other.log
    curl = wait_for(lambda: re.search(r"curl .*'\n", first.log))[0]
    output = subprocess.run(curl, shell=True, capture_output=True, check=True).stdout
    assert json.loads(output)["outputs"][0]["data"] == [32, 212]

    admin = first.log_in(re.search(r"Password: +(\S+)", first.log)[1])
    replicas = admin.get(f"{other.url}/api/replicas/").json()["results"]  # A login holds on both.
    loads = [servable["from_cache"] for each in replicas for servable in each["servables"]]
    assert loads == [True, True]
    assert len(admin.get("/api/workers/").json()["results"]) == 2

    secrets = {path.name: path.read_text("utf-8") for path in (stack.root / "secrets").iterdir()}
    stack.write_secrets()  # As every later start does.
    assert secrets == {
        path.name: path.read_text("utf-8") for path in (stack.root / "secrets").iterdir()
    }
    logs = "".join(each.log for each in servers + workers)
    assert not re.search(f"Traceback|WARNING|ERROR|{secrets['postgres_password']}", logs)
    assert [worker.stop() for worker in workers] == [0, 0]


def test_the_registrys_own_tests_pass_on_postgresql(stack):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "--reuse-db",
        "tests/registry",
        "tests/quality/test_services.py",
    ]
    variables = environment(TEST_DATABASE_URL=stack.database_url("postgres"))
    done = subprocess.run(
        command, cwd=compose.ROOT, env=variables, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stdout[-5000:]
    query = "SELECT count(*) FROM pg_database WHERE datname LIKE 'test%'"
    assert stack.sql(query, "postgres") == ["1"]  # So that is where they ran.
