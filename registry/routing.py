"""Which queue a check goes to. It is decided from names alone, and changes nothing."""

import hashlib
from collections.abc import Collection, Mapping

from registry.contract import devices
from registry.job_types import JOB_TYPES

Machines = Mapping[str, Collection[str]]  # Each process's name, and its devices.


def queues_of(worker: str, present: Collection[str]) -> list[str]:
    """All that a worker listens on."""
    named = sorted({each.queue for each in JOB_TYPES.values() if each.queue})
    return [*sorted(set(map(_type_queue, present))), *named, _own_queue(worker)]


def check_queue(target: str, workers: Machines, turn: int = 0) -> str:
    """The queue of the device's type, unless some who listen there could not run the job.

    Then it is that of one worker who can; `turn` says which.
    """
    everyones = {device for present in workers.values() for device in present}
    for placement in devices.placements(target, everyones):
        able = sorted(name for name in workers if devices.placements(placement, workers[name]))
        if able:
            queue = _type_queue(placement)
            listeners = sorted(name for name in workers if queue in queues_of(name, workers[name]))
            return queue if listeners == able else _own_queue(able[turn % len(able)])
    return _type_queue("CPU" if target == "AUTO" else target)


def obstacle(target: str, workers: Machines, replicas: Machines) -> str:
    """Why nobody can run the target. While none has reported, there is no telling."""
    for noun, machines in (("worker", workers), ("server", replicas)):
        if machines and not any(devices.placements(target, own) for own in machines.values()):
            everyones = sorted({device for present in machines.values() for device in present})
            return (
                f"No {noun} has {devices.lacking(target, everyones)}. The {noun}s' devices are: "
                f"{', '.join(everyones)}. Choose among those, or start a {noun} that has it and "
                "reload the model."
            )
    return ""


def _type_queue(target: str) -> str:
    names = devices.members(target)
    rarest = next((name for name in names if name != "CPU"), "CPU")
    return f"warm-{devices.device_type(rarest).lower()}"


def _own_queue(worker: str) -> str:
    # The filesystem broker puts this in a file's name.
    return f"worker-{hashlib.sha256(worker.encode()).hexdigest()[:16]}"
