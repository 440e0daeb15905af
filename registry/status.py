"""Sets what is wanted beside what the replicas report, in words for people."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from registry import releases, snapshots
from registry.models import Job, Model, Replica, Version, Worker
from registry.specs import Route, ServableReport

SERVING, RELOADING, LOADING, CHECKING = "serving", "reloading", "loading", "checking"
IMPORTING, STANDBY, FAILED, UNLOADED = "importing", "standby", "failed", "unloaded"
DISABLED, NO_SERVER, EMPTY = "disabled", "no server", "no versions"


@dataclass(frozen=True)
class VersionStatus:
    version: Version
    status: str
    serving: bool  # Every live replica answers for this version, with whichever settings.
    detail: str = ""  # Why it does not serve, or not with the requested settings.
    problem: bool = False
    progress: float | None = None  # Of an import's present step, which `detail` names.
    devices: tuple[str, ...] = ()  # Where it really runs now.
    crowded: bool = False  # Its problem would end if its old copy were unloaded first.

    @property
    def settled(self) -> bool:
        return self.status not in (RELOADING, LOADING, CHECKING, IMPORTING)


@dataclass(frozen=True)
class ModelStatus:
    versions: list[VersionStatus]  # Newest first.
    status: str
    serving: list[int]
    problem: str
    plan: releases.Plan
    crowded: bool = False

    @property
    def settled(self) -> bool:
        return all(version.settled for version in self.versions)

    @property
    def devices(self) -> list[str]:
        return sorted({device for version in self.versions for device in version.devices})


def open_jobs() -> QuerySet[Job]:
    """Those under way, and the failures that nobody has dealt with: by a later job or upload, by
    disabling the model, or by removing the version."""
    jobs = Job.objects.preparing()
    later = jobs.filter(version__model=OuterRef("version__model"), pk__gt=OuterRef("pk"))
    # One change queues a check of each wanted version, and those do not make up for each other.
    remedy = later.filter(
        Q(version=OuterRef("version")) | Q(created_at__gt=OuterRef("finished_at"))
    )
    unmended = ~Exists(later) | (Q(version__state=Version.State.READY) & ~Exists(remedy))
    failed = jobs.filter(unmended, state=Job.State.FAILED, version__model__enabled=True)
    return Job.objects.under_way() | failed.exclude(version__state=Version.State.REMOVED)


class Fleet:
    """The live replicas and unfinished jobs, read once for any number of models."""

    def __init__(self) -> None:
        replicas = list(Replica.objects.live())
        self._replicas = len(replicas)
        self._has_worker = Worker.objects.live().exists()
        self._busy = {job.version_id: job for job in Job.objects.unfinished().defer("log")}
        # Read after the jobs: a caller's own rows may predate the end of one.
        self._passed = dict(Version.objects.ready().values_list("pk", "passed_job"))
        self._reports: dict[int, list[ServableReport]] = defaultdict(list)
        for replica in replicas:
            for report in replica.reports:
                self._reports[report.version_id].append(report)

    def model_status(self, model: Model) -> ModelStatus:
        route = snapshots.route(model)
        versions = [self._status(version, route) for version in model.versions.all()]
        serving = [entry for entry in versions if entry.serving]
        wanted = [entry for entry in versions if entry.version.number in route.specs]
        # Old uploads that failed are history; the newest, or a wanted version's, need attention.
        troubled = [entry for entry in versions[:1] + wanted if entry.problem]
        if model.enabled and not route.specs and not model.from_file:
            # The policy may be passing over ready versions.
            troubled += [entry for entry in versions if entry.status == UNLOADED]
        if not model.enabled:
            status = DISABLED
        elif serving:
            resting = STANDBY if all(entry.status == STANDBY for entry in serving) else SERVING
            status = resting if all(entry.settled for entry in versions) else RELOADING
        else:
            bare = FAILED if model.file_problem else EMPTY
            status = (wanted or versions)[0].status if versions else bare
        return ModelStatus(
            versions=versions,
            status=status,
            serving=sorted(entry.version.number for entry in serving),
            problem=model.file_problem or (troubled[0].detail if troubled else ""),
            plan=model.plan(),
            crowded=bool(troubled) and troubled[0].crowded,
        )

    def version_status(self, version: Version) -> VersionStatus:
        return self._status(version, snapshots.route(version.model))

    def _delay(self, job: Job | None) -> str:
        if not self._has_worker:
            return "No worker is running."
        idle = all(each.state == Job.State.QUEUED for each in self._busy.values())
        if job and idle and timezone.now() - job.created_at > timedelta(seconds=30):
            return "No worker has taken it, though none is busy. Their logs say why."
        return ""

    def _status(self, version: Version, route: Route) -> VersionStatus:
        reports = self._reports.get(version.pk, [])
        jobs = [report.job for report in reports if report.state in (SERVING, STANDBY)]
        serving = bool(jobs) and len(jobs) == self._replicas
        devices = tuple(sorted({report.device for report in reports if report.state == SERVING}))
        resting = SERVING if devices else STANDBY

        def status(word: str, detail: str = "", problem: bool = False) -> VersionStatus:
            return VersionStatus(version, word, serving, detail, problem, devices=devices)

        if version.state == Version.State.PENDING and version.order:
            job = self._busy.get(version.pk)
            running = job and job.state == Job.State.RUNNING
            step = (job.step or "Starting") if job and running else "Waiting for a worker"
            return VersionStatus(
                version, IMPORTING, False, step, progress=job.progress if job else None
            )
        if version.state == Version.State.PENDING:
            return status(CHECKING, self._delay(self._busy.get(version.pk)))
        if version.state == Version.State.FAILED:
            return status(FAILED, f"Version {version.number} failed: {version.error}", True)
        if absence := route.absent.get(version.number):
            unserved = FAILED if absence.failed else UNLOADED
            return status(SERVING if serving else unserved, absence.reason, absence.failed)
        if not self._replicas:
            return status(NO_SERVER, "No server is running. Start one with `vinoteca serve`.")

        for report in reports:
            if report.state == "crowded" and route.unload_first:
                continue  # The replica is about to act on that.
            if report.state in (FAILED, "crowded") and report.job == version.passed_job:
                detail = f"The server could not load version {version.number}: {report.error}"
                troubled = status(resting if serving else FAILED, detail, True)
                return replace(troubled, crowded=report.state == "crowded")
        if not serving:
            return status(LOADING)
        if version.pk in self._busy or set(jobs) != {self._passed.get(version.pk)}:
            return status(RELOADING)
        if version.error:
            kept = "definition" if version.stored_blueprint else "settings"
            kept = "files and settings" if version.place else kept
            detail = f"Version {version.number} keeps its last good {kept}. {version.error}"
            return status(resting, detail, True)
        return status(resting)
