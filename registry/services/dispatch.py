"""Tells workers of jobs. A message may be lost, since the job's row is what counts."""

import logging
import random

from celery import current_app

from registry import routing
from registry.models import Job, Replica, Worker
from registry.models.processes import ProcessQuerySet

logger = logging.getLogger(__name__)


def send(job: Job) -> bool:
    try:
        queue = job.type.queue or _device_queue(job)
        current_app.send_task(job.type.task, args=[job.pk], queue=queue, retry=False)
    except Exception as error:
        logger.warning("Job %d waits for a worker to find it; the broker said: %s", job.pk, error)
        return False
    return True


def known_machines() -> tuple[routing.Machines, routing.Machines]:
    """The devices of the workers and of the replicas, including any that may be restarting."""
    return _machines(Worker.objects.recent()), _machines(Replica.objects.recent())


def obstacle(job: Job, machines: tuple[routing.Machines, routing.Machines]) -> str:
    """Why no machine can run the job. It is empty if some machine can."""
    if not job.type.needs_device:
        return ""
    return routing.obstacle(job.version.model.target_device, *machines)


def _device_queue(job: Job) -> str:
    target, workers = job.version.model.target_device, _machines(Worker.objects.live())
    return routing.check_queue(target, workers, turn=random.getrandbits(16))


def _machines(processes: ProcessQuerySet) -> routing.Machines:
    return {name: present for name, present in processes.values_list("name", "devices") if present}
