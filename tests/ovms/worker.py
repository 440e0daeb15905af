"""Stands in for the worker, for tests of a config file's models in the registry."""

from registry import snapshots
from registry.models import ConfigFile, Job
from registry.services import config_file, jobs
from tests.ovms.files import look
from tests.registry.conftest import INFO


def work(failing=()):
    """Returns the versions that it checked."""
    checked = []
    for queued in Job.objects.unfinished().order_by("pk"):
        job = jobs.claim(queued.pk, worker="test")
        checked.append(job.version.number)
        if job.version.number in failing:
            jobs.fail(job, error="It is cut off.")
        else:
            job.version.adopt(job.version.listing)
            jobs.succeed(job, settings=job.version.model.settings, info=INFO)
    return checked


def settle(root, *entries, failing=(), **lists):
    checked, found = [], look(root, *entries, **lists)
    while config_file.apply(found) or not ConfigFile.objects.get().settled:
        checked += work(failing)
    return sorted(checked)


def route(name="m"):
    return snapshots.build_snapshot().routes[name]
