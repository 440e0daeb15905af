"""Chooses the queue for a check. These are pure functions of worker and device names."""

import hashlib
from collections.abc import Collection, Mapping

from registry.contract import devices
from registry.job_types import JOB_TYPES

Machines = Mapping[str, Collection[str]]  # Each process's name, and its devices.


def queues_of(worker: str, present: Collection[str]) -> list[str]:
    """All the queues that a worker listens on."""
    named = sorted({each.queue for each in JOB_TYPES.values() if each.queue})
    return [*sorted(set(map(_device_queue, present))), *named, _worker_queue(worker)]


def check_queue(target: str, workers: Machines, turn: int = 0) -> str:
    """The queue of the device's type, if every worker that listens on it can run the job.

    Otherwise, the private queue of one worker that can. `turn` chooses among those workers.
    """
    all_devices = {device for present in workers.values() for device in present}
    for placement in devices.placements(target, all_devices):
        able = sorted(name for name in workers if devices.placements(placement, workers[name]))
        if able:
            queue = _device_queue(placement)
            listeners = sorted(name for name in workers if queue in queues_of(name, workers[name]))
            return queue if listeners == able else _worker_queue(able[turn % len(able)])
    return _device_queue("CPU" if target == "AUTO" else target)


def obstacle(target: str, workers: Machines, replicas: Machines) -> str:
    """Why no worker or no replica can run the target. Empty if one can, or none has reported."""
    for noun, machines in (("worker", workers), ("server", replicas)):
        if machines and not any(devices.placements(target, own) for own in machines.values()):
            all_devices = sorted({device for present in machines.values() for device in present})
            return (
                f"No {noun} has {devices.lacking(target, all_devices)}. The {noun}s' devices are: "
                f"{', '.join(all_devices)}. Choose among those, or start a {noun} that has it and "
                "reload the model."
            )
    return ""


def _device_queue(target: str) -> str:
    names = devices.members(target)
    accelerator = next((name for name in names if name != "CPU"), "CPU")
    return f"warm-{devices.device_type(accelerator).lower()}"


def _worker_queue(worker: str) -> str:
    # The filesystem broker puts the queue's name in a file name, so hash the worker's name.
    return f"worker-{hashlib.sha256(worker.encode()).hexdigest()[:16]}"
