"""Starts the real `vinoteca serve`, and talks to it as its users do."""

import itertools
import os
import re
import resource
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

PASSWORD = "a password for tests"
KEY = "a-manage-key-for-tests-0123456789"
VINOTECA = [sys.executable, "-m", "vinoteca"]
# For tests of the transport: connections, bodies, streams and hang-ups. None is the parameter
# that unmarked tests have, so they all share one uvicorn.
on_both_servers = pytest.mark.parametrize(
    "server", [None, "daphne"], ids=["uvicorn", "daphne"], indirect=True
)
_UNSETTLED = ("importing", "checking", "loading", "reloading", "no server")


def environment(**variables):
    """Ours, without what points Django or Vinoteca at the test process's own data."""
    inherited = {
        k: v
        for k, v in os.environ.items()
        if not k.startswith(("VINOTECA_", "DJANGO_", "DATABASE_URL", "REDIS_URL", "OTEL_"))
    }
    # Tests start hundreds of processes, and each would compile the project's modules anew.
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)
    # numpy's idle threads would spin in each of them, for a sixth of its start-up.
    return inherited | {"OPENBLAS_NUM_THREADS": "1"} | variables


def run(*arguments, cwd=None, seconds=120, **variables):
    command = [*VINOTECA, *map(str, arguments)]
    return subprocess.run(
        command,
        capture_output=True,
        encoding="utf-8",
        timeout=seconds,
        cwd=cwd,
        env=environment(**variables),
    )


@cache
def _migrated_database():
    with tempfile.TemporaryDirectory() as folder:
        run("manage", "migrate", VINOTECA_DATA_DIR=folder).check_returncode()
        with closing(sqlite3.connect(Path(folder, "registry.sqlite3"))) as database:
            return database.serialize()


def _skip_migrations(data_dir):
    """Migrating takes a third of a first start, so a new folder gets a migrated database."""
    if not (data_dir.exists() and any(data_dir.iterdir())):
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        (data_dir / "registry.sqlite3").write_bytes(_migrated_database())


@cache
def _tls():
    """Each client would otherwise read all the trusted certificates anew."""
    return httpx.create_ssl_context(trust_env=False)


def _own_ports():
    """They lie below those that the kernel gives to clients, and no other test process has them.
    So nothing takes one between the probe and the server's start."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw15").removeprefix("gw")) % 16
    ports = range(16_000 + worker, 32_000, 16)
    return itertools.islice(itertools.cycle(ports), os.getpid() % len(ports), None)


_ports = _own_ports()


def free_port():
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := next(_ports))):
            return port


def wait_for(condition, seconds=90, pause=0.05, longest_pause=0):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(pause)
        pause = max(pause, min(1.15 * pause, longest_pause))
    return result


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def tensor(name, values, datatype="FP32"):
    return {"name": name, "datatype": datatype, "shape": list(np.shape(values)), "data": values}


class Server:
    START_SECONDS = 90

    def __init__(
        self, data_dir, *flags, seed=True, grpc=False, program=VINOTECA, cwd=None, **variables
    ):
        self.data_dir, self.flags = data_dir, flags
        if seed and program is VINOTECA and not any("DATABASE" in name for name in variables):
            _skip_migrations(Path(data_dir))
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        if grpc:
            self.grpc_port = free_port()
            self.grpc_address = f"127.0.0.1:{self.grpc_port}"
            flags = (*flags, "--port", self.grpc_port)
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False, verify=_tls())
        self.api = httpx.Client(
            base_url=f"{self.url}/api/",
            headers={"Authorization": f"Bearer {KEY}"},
            timeout=600,
            verify=_tls(),
            trust_env=False,
        )
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        seeds = {"VINOTECA_ADMIN_PASSWORD": PASSWORD, "VINOTECA_API_KEY": KEY} if seed else {}
        self.process = subprocess.Popen(
            [*map(str, [*program, *self.arguments(flags)])],
            stdout=self._log,
            stderr=subprocess.STDOUT,
            env=environment(VINOTECA_DATA_DIR=str(data_dir), **seeds, **variables),
            cwd=cwd,
            start_new_session=True,
        )

    def arguments(self, flags):
        return ["serve", "--rest_port", self.port, *flags]

    def __enter__(self):
        try:
            wait_for(self._started, self.START_SECONDS)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.http.close()
        self.api.close()
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGTERM)
        try:
            self.process.wait(30)
        finally:
            self.process.kill()
            print(self.log)

    def _started(self):
        assert self.process.poll() is None, "the server exited"
        try:
            return self.http.get("/v2/health/ready").status_code == 200
        except httpx.TransportError:
            return False

    @property
    def log(self):
        return Path(self._log.name).read_text("utf-8")

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def processes(self, ending):
        """Its living descendants whose command has a word with this ending."""
        found = []
        for each in self.descendants():
            with suppress(psutil.NoSuchProcess):
                if alive(each) and any(word.endswith(ending) for word in each.cmdline()):
                    found.append(each)
        return found

    @contextmanager
    def capped(self, more_bytes):
        """Meanwhile, the server's process can allocate only so much more."""
        process = psutil.Process(self.process.pid)
        _, hard = before = process.rlimit(resource.RLIMIT_DATA)
        process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + more_bytes, hard))
        try:
            yield
        finally:
            process.rlimit(resource.RLIMIT_DATA, before)

    def upload(self, name, files, **fields):
        """Takes a list of files, or a folder."""
        if isinstance(files, Path):
            paths = {str(p.relative_to(files)): p for p in files.rglob("*") if p.is_file()}
            files, fields = paths.values(), {**fields, "paths": list(paths)}
        parts = [("files", (path.name, path.read_bytes())) for path in files]
        return self.api.post(f"models/{name}/versions/", files=parts, data=fields)

    def add(self, name, files, **fields):
        """Uploads, and returns the version once it has come to rest."""
        response = self.upload(name, files, **fields)
        assert response.status_code == 202, response.text
        return self.settled(f"models/{name}/versions/{response.json()['version']}/")

    def serve(self, name, files, **settings):
        if settings:
            self.api.post("models/", json={"name": name, **settings}).raise_for_status()
        version = self.add(name, files)
        assert version["serving"], version
        return version

    def change(self, name, **settings):
        response = self.api.patch(f"models/{name}/", json=settings)
        assert response.status_code == 200, response.text
        return self.settled(f"models/{name}/")

    def settled(self, route):
        def rested():
            body = self.api.get(route).json()
            return body["status"] not in _UNSETTLED and body

        # Each answer takes CPU time from the check, so a long check is asked less often.
        return wait_for(rested, pause=0.1, longest_pause=0.5)

    def infer(self, model, *inputs, headers=None, **fields):
        body = {"inputs": inputs, **fields}
        return self.http.post(f"/v2/models/{model}/infer", json=body, headers=headers)

    def predict(self, model, values):
        """For models with one FP32 input, `x`: the first output's values."""
        response = self.infer(model, tensor("x", values))
        assert response.status_code == 200, response.text
        return response.json()["outputs"][0]["data"]

    def metric(self, series, **labels):
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.api.get(f"{self.url}/metrics").text)
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            # This parser gives every counter a suffix.
            if sample.name.removesuffix("_total") == series
            and labels.items() <= sample.labels.items()
        )

    def servables(self, name):
        """What each live replica reports of a model."""
        replicas = [r for r in self.api.get("replicas/").json()["results"] if r["status"] == "live"]
        return [s for replica in replicas for s in replica["servables"] if s["model"] == name]

    def log_in(self, password=PASSWORD, username="admin"):
        client = httpx.Client(base_url=self.url, trust_env=False, verify=_tls())
        page = client.get("/admin/login/").text
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page)[1]
        form = {"username": username, "password": password, "csrfmiddlewaretoken": token}
        assert client.post("/admin/login/", data=form).status_code == 302
        client.headers["X-CSRFToken"] = client.cookies["vinoteca_csrf"]
        return client
