from functools import cache

import pytest

from registry.contract.shapes import ANY
from registry.contract.specs import ModelInfo, Signature, TensorSpec
from registry.importers import Incoming
from registry.models import Replica
from registry.services import jobs, processes
from registry.services.versions import add_version
from tests import models

MARKUP = "<img src=x onerror=alert(1)>"
INFO = ModelInfo(
    signature=Signature((TensorSpec("x", "FP32", (ANY,)),), (TensorSpec("y", "FP32", (ANY,)),)),
    warmup_shapes=((1,),),
)


def pass_job(job):
    claimed = jobs.claim(job.pk, worker="test")
    jobs.succeed(claimed, settings=claimed.version.model.settings, info=INFO)


@pytest.fixture
def upload(db, tmp_path):
    @cache  # Each export numbers its layers anew, so a repeat must reuse the files.
    def files(amount):
        return [Incoming(p.name, p) for p in models.save(models.adder(amount), tmp_path)]

    def add(amount=1, name="m", passes=False):
        result = add_version(name=name, files=files(amount), by="test")
        if passes:
            pass_job(result.job)
            result.version.refresh_from_db()
        return result

    return add


def report(name, version, **fields):
    servable = {"version_id": version.pk, "job": version.passed_job, **fields}
    state = {"devices": {"CPU": MARKUP}, "revision": 1, "memory_budget": 1 << 30}
    processes.beat(Replica, name, servables=[servable], **state)
