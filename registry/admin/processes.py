"""What the Machines page shows of the replicas, the workers and their devices."""

from collections import defaultdict
from typing import Any

from registry.models import Job, Replica, Version, Worker


def present() -> dict[str, Any]:
    replicas: list[Any] = list(Replica.objects.recent().with_silence())
    workers: list[Any] = list(Worker.objects.recent().with_silence())
    versions = Version.objects.select_related("model").only("number", "model__name").in_bulk()
    for replica in replicas:
        reports = [each for each in replica.reports if each.version_id in versions]
        replica.standby = sum(each.state == "standby" for each in reports)
        replica.rows = [(versions[r.version_id], r) for r in reports if r.state != "standby"]
        replica.rows.sort(key=lambda row: str(row[0]))
    running = Job.objects.filter(state=Job.State.RUNNING).select_related("version__model")
    for worker in workers:
        worker.jobs = [job for job in running if job.worker == worker.name]
    return {
        "replicas": sorted(replicas, key=lambda each: each.status != "live"),
        "workers": sorted(workers, key=lambda each: each.status != "live"),
        "devices": _devices(replicas=replicas, workers=workers),
    }


def _devices(**kinds: list[Any]) -> list[dict[str, Any]]:
    counts: dict[tuple[str, str], dict[str, int]] = defaultdict(lambda: dict.fromkeys(kinds, 0))
    for kind, processes in kinds.items():
        for process in processes:
            for device in process.devices.items() if process.status == "live" else ():
                counts[device][kind] += 1
    return [{"name": name, "maker": maker, **counts[name, maker]} for name, maker in sorted(counts)]
