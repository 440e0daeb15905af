"""The registry in this machine's data folder."""

import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from inference.jobs.lease import Lease
from registry.api import serializers
from registry.api.optimizations import OptimizationSerializer
from registry.api.tunings import TuningSerializer
from registry.errors import Rejected
from registry.importers import Incoming
from registry.job_types import IMPORT
from registry.models import Job, Model, Optimization, Replica, Tuning, Version, Worker
from registry.services import jobs, tunings
from registry.services.optimizations import start_optimization
from registry.services.pulls import pull_version
from registry.services.versions import add_version
from vinoteca.cli.interface import BY, Json


class LocalRegistry:
    def upload(self, name: str, files: list[Incoming], weight_format: str) -> Json:
        upload = add_version(name=name, files=files, by=BY, weight_format=weight_format)
        return dict(serializers.UploadedSerializer(upload).data)

    @contextmanager
    def pull(self, **order: str) -> Iterator[Json]:
        """The job runs here, so that it needs no server and has this shell's HF_TOKEN."""
        worker = f"pull-{os.getpid()}@{socket.gethostname()}"
        upload = pull_version(by=BY, worker=worker, **order)
        with closing(_ImportThread(upload.job, worker)):
            yield dict(serializers.UploadedSerializer(upload).data)

    def is_served(self) -> bool:
        return Replica.objects.live().exists()

    def version(self, name: str, number: int) -> Json:
        version = Version.objects.filter(model__name=name, number=number).first()
        if version is None:
            raise Rejected(f"Version {number} of '{name}' has been deleted.")
        return dict(serializers.VersionSerializer(version).data)

    def models(self) -> list[Json]:
        models = Model.objects.prefetch_related("versions")
        return list(serializers.ModelSerializer(models, many=True).data)

    def tune(self, name: str, **options: Any) -> Json:
        return dict(
            TuningSerializer(tunings.start_tuning(_for_worker(name), by=BY, **options)).data
        )

    def tuning(self, number: int) -> Json:
        return dict(TuningSerializer(_tuning(number)).data)

    def apply_tuning(self, number: int) -> None:
        tunings.apply_tuning(_tuning(number), by=BY)

    def stop_tuning(self, number: int) -> None:
        tunings.stop_tuning(_tuning(number), by=BY)

    def optimize(self, name: str, **options: Any) -> Json:
        return self.optimization(start_optimization(_for_worker(name), by=BY, **options).pk)

    def optimization(self, number: int) -> Json:
        if not (optimization := Optimization.objects.filter(pk=number).first()):
            raise Rejected(f"Optimization {number} has been deleted, with its version.")
        return dict(OptimizationSerializer(optimization).data)

    def stop_job(self, number: int) -> None:
        for job in Job.objects.filter(pk=number):
            jobs.stop(job, by=BY)


def _for_worker(name: str) -> Model:
    if not (model := Model.objects.filter(name=name).first()):
        raise Rejected(f"There is no model named '{name}'.")
    if not Worker.objects.live().exists():
        raise Rejected("No worker is running. Start `vinoteca serve` or `vinoteca worker`.")
    return model


def _tuning(number: int) -> Tuning:
    if tuning := Tuning.objects.select_related("job__version__model").filter(pk=number).first():
        return tuning
    raise Rejected(f"Tuning {number} has been deleted, with its version.")


class _ImportThread:
    """Runs an import job on a thread. If another process holds the job and dies, takes over."""

    def __init__(self, job: Job, worker: str) -> None:
        self._held = job if job.worker == worker else None
        self._stopping = threading.Event()
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.default_int_handler)
        self._thread = threading.Thread(target=self._run, args=[job.pk, worker])
        self._thread.start()

    def close(self) -> None:
        self._fail("The pull was interrupted. Run it again.")
        self._stopping.set()
        self._thread.join()

    def _run(self, job_id: int, worker: str) -> None:
        waiting = Job.objects.unfinished().filter(pk=job_id, kind=IMPORT.kind)
        while not self._held and waiting.exists() and not self._stopping.wait(1):
            self._held = jobs.claim(job_id, worker=worker)
            jobs.resend_stalled()  # This fails a job that has used all its attempts.
        try:
            if self._held:
                Lease(self._held, self._stopping).run()
        except Exception as error:
            self._fail(f"The pull failed: {error}")
            raise

    def _fail(self, error: str) -> None:
        """Does nothing if the job has already ended."""
        if self._held:
            jobs.fail(self._held, error=error)
