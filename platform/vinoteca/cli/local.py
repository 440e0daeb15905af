"""The registry in this machine's data folder."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from inference.jobs.importing import run_import_job
from registry.api import serializers
from registry.errors import Rejected
from registry.importers import Incoming
from registry.models import Model, Replica, Version
from registry.services import jobs
from registry.services.pulls import pull_version
from registry.services.versions import add_version

_BY = "command line"


class LocalRegistry:
    def upload(self, name: str, files: list[Incoming], weight_format: str) -> dict[str, Any]:
        upload = add_version(name=name, files=files, by=_BY, weight_format=weight_format)
        return dict(serializers.UploadedSerializer(upload).data)

    @contextmanager
    def pull(self, **order: str) -> Iterator[dict[str, Any]]:
        """The job runs here, so that it needs no server and has this shell's HF_TOKEN."""
        worker = f"pull-{os.getpid()}@{socket.gethostname()}"
        upload = pull_version(by=_BY, worker=worker, **order)
        pulled, job = dict(serializers.UploadedSerializer(upload).data), upload.job
        if job.worker != worker:  # It is done already, or under way elsewhere.
            yield pulled
            return
        stopping = threading.Event()
        thread = threading.Thread(target=run_import_job, args=[job, stopping])
        thread.start()
        try:
            yield pulled
        finally:
            jobs.fail(job, error="The pull was interrupted. Run it again.")  # If it has not ended.
            stopping.set()
            thread.join()

    def is_served(self) -> bool:
        return Replica.objects.live().exists()

    def version(self, name: str, number: int) -> dict[str, Any]:
        version = Version.objects.filter(model__name=name, number=number).first()
        if version is None:
            raise Rejected(f"Version {number} of '{name}' has been deleted.")
        return dict(serializers.VersionSerializer(version).data)

    def models(self) -> list[dict[str, Any]]:
        models = Model.objects.prefetch_related("versions")
        return list(serializers.ModelSerializer(models, many=True).data)
