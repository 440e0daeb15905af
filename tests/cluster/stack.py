"""Runs the compose file's own commands, settings and health checks, as processes on loopback.

Only a container's paths and the services' addresses are exchanged for local ones.
"""

import os
import re
import signal
import subprocess
from contextlib import ExitStack, suppress

import boto3
import httpx
import psutil

from tests.cluster import compose
from tests.server import KEY, VINOTECA, Server, alive, environment, free_port, wait_for

BUCKET = "models"
# PostgreSQL will not run as root. This gives it another id, and keeps its access to our files.
_UNPRIVILEGED = ["unshare", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else []


class Process:
    def __init__(self, command, variables, log, is_up, ending=signal.SIGTERM):
        self._command, self._variables, self._log = command, variables, log
        self._ending = ending
        self.is_up = is_up
        self.start(wait=False)

    def start(self, wait=True):
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                self._command,
                env=environment(PATH=compose.PATH, **self._variables),
                cwd=self._log.parent,
                stdout=log,
                stderr=log,
            )
        if wait:
            self.wait()

    def wait(self):
        wait_for(lambda: self.process.poll() is not None or self.is_up())
        assert self.process.poll() is None, self.log

    def stop(self):
        self.process.send_signal(self._ending)
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()

    @property
    def log(self):
        return self._log.read_text("utf-8")

    def children(self):
        with suppress(psutil.NoSuchProcess):
            return [*filter(alive, psutil.Process(self.process.pid).children())]
        return []


class Replica(Server):
    def __init__(self, data_dir, command, variables):
        self._command = command
        super().__init__(data_dir, seed=False, **variables)
        self.http.headers["Authorization"] = f"Bearer {KEY}"

    def arguments(self, flags):
        # In a container it listens on every address, and so asks for a key.
        return [*self._command, "--rest_port", self.port, "--require_key"]


class Stack(ExitStack):
    """With `s3`, each server and worker has its own data folder, as on a machine of its own."""

    def __init__(self, root, s3=False, **variables):
        super().__init__()
        self.root, self._s3 = root, s3
        self.services = compose.read(**variables)["services"]
        self._ports = {name: free_port() for name in ("postgres", "redis", "s3")}
        self.storage = {}

    def start_backends(self):
        (self.root / "secrets").mkdir()
        self.write_secrets()
        self.postgres, self.redis = self._start_postgres(), self._start_redis()
        if self._s3:
            self._start_s3()
        self.postgres.wait()
        self.redis.wait()
        self.sql("CREATE DATABASE vinoteca", database="postgres")  # As its image does.

    def write_secrets(self):
        service = self.services["secrets"]
        subprocess.run(map(self._local, service["entrypoint"] + service["command"]), check=True)

    def server(self, name):
        """It is started, but not waited for."""
        service = self.services["server"]
        replica = Replica(self.data_dir(name), service["command"], self._variables(service))
        self.push(replica)
        return replica

    def worker(self, name):
        (self.root / name / "tmp").mkdir(parents=True)
        service = self.services["worker"]
        command = [*VINOTECA, *(self._local(word, name) for word in service["command"])]
        variables = self._variables(service) | {"VINOTECA_DATA_DIR": str(self.data_dir(name))}
        return self._start(name, command, variables, lambda: self.is_healthy("worker", name))

    def data_dir(self, name):
        return self.root / name / "data" if self._s3 else self.root / "data"

    def is_healthy(self, service, name="", **variables):
        _, check = self.services[service]["healthcheck"]["test"]
        check = self._local(check, name).replace("-cli", f"-cli -p {self._ports['redis']}")
        variables |= {"PATH": compose.PATH, "PGPORT": str(self._ports["postgres"])}
        return not subprocess.run(check, shell=True, env=variables, capture_output=True).returncode

    def database_url(self, database="vinoteca"):
        url = (self.root / "secrets/database_url").read_text("utf-8").strip()
        return f"{url.rpartition('/')[0]}/{database}"

    def sql(self, query, database="vinoteca"):
        command = [compose.program("psql"), "-XAt", self.database_url(database), "-c", query]
        return subprocess.run(
            command, check=True, capture_output=True, encoding="utf-8"
        ).stdout.split()

    def _local(self, text, name=""):
        text = re.sub(r"(?<!\S)/tmp/", f"{self.root / name}/tmp/", text)
        text = re.sub(r"(?<!\S)/secrets\b", f"{self.root}/secrets", text)
        return re.sub(r"@(postgres|redis):\d+", lambda m: f"@127.0.0.1:{self._ports[m[1]]}", text)

    def _variables(self, service):
        given = service["environment"].items()
        return {k: self._local(v) for k, v in given if v is not None} | self.storage

    def _start(self, name, command, variables, is_up, **options):
        process = Process(command, variables, self.root / f"{name}.log", is_up, **options)
        self.callback(lambda: print(f"--- {name}\n{process.log[-4000:]}"))
        self.callback(process.stop)
        return process

    def _start_postgres(self):
        given, data = self._variables(self.services["postgres"]), self.root / "database"
        login = ["-U", given["POSTGRES_USER"], "--pwfile", given["POSTGRES_PASSWORD_FILE"]]
        initdb = [compose.program("initdb"), "-D", data, "-A", "scram-sha-256", "-E", "UTF8"]
        subprocess.run([*_UNPRIVILEGED, *initdb, "-N", *login], check=True, capture_output=True)
        place = ["-h", "127.0.0.1", "-p", str(self._ports["postgres"]), "-k", ""]
        command = [*_UNPRIVILEGED, compose.program("postgres"), "-D", data, *place]
        return self._start(
            "postgres", command, {}, lambda: self.is_healthy("postgres"), ending=signal.SIGINT
        )

    def _start_redis(self):
        name, *arguments = map(self._local, self.services["redis"]["command"])
        place = ["--bind", "127.0.0.1", "--port", str(self._ports["redis"])]
        command = [compose.program(name), *arguments, *place]
        return self._start("redis", command, {}, lambda: self.is_healthy("redis"))

    def _start_s3(self):
        address, user, password = f"127.0.0.1:{self._ports['s3']}", "tester", "an-s3-password"

        def is_up():
            with suppress(httpx.TransportError):
                return httpx.get(
                    f"http://{address}/minio/health/cluster", trust_env=False
                ).is_success

        command = [compose.program("minio"), "server", "--address", address, self.root / "s3"]
        variables = {"MINIO_ROOT_USER": user, "MINIO_ROOT_PASSWORD": password}
        variables |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "HOME": str(self.root)}
        self.s3 = self._start("s3", command, variables, is_up)
        self.s3.wait()
        self.storage = {
            "VINOTECA_STORAGE": f"s3://{BUCKET}/a/prefix",
            "AWS_ENDPOINT_URL": f"http://{address}",
            "AWS_ACCESS_KEY_ID": user,
            "AWS_SECRET_ACCESS_KEY": password,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        session = boto3.Session(user, password, region_name="us-east-1")
        self.bucket = session.resource("s3", endpoint_url=f"http://{address}").Bucket(BUCKET)
        self.bucket.create()
