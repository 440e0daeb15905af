"""Derives the status of models and versions from the registry and the replicas' reports."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from statistics import mean
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from registry import snapshots
from registry.contract import releases
from registry.contract.isolation import OWN, Placement
from registry.contract.specs import DraftReport, Faults, Route, ServableReport
from registry.models import Job, Model, Replica, Version, Worker
from registry.reports import callers

SERVING, RELOADING, LOADING, CHECKING = "serving", "reloading", "loading", "checking"
IMPORTING, STANDBY, FAILED, UNLOADED = "importing", "standby", "failed", "unloaded"
DISABLED, NO_SERVER, EMPTY = "disabled", "no server", "no versions"
NOT_PROMOTED, HELD = "not promoted", "held"


@dataclass(frozen=True)
class VersionStatus:
    version: Version
    status: str
    serving: bool  # Every live replica answers for this version, with whichever settings.
    detail: str = ""  # Why it is not serving, or is serving with older settings.
    problem: bool = False
    progress: float | None = None  # Of the current import step, which `detail` names.
    devices: tuple[str, ...] = ()  # The devices that it runs on now.
    crowded: bool = False  # Its problem would end if its old copy were unloaded first.
    placement: Placement = field(default_factory=Placement)  # Which process it runs in now.
    faults: Faults = field(default_factory=Faults)  # Over all live replicas.
    draft: DraftReport | None = None

    @property
    def settled(self) -> bool:
        return self.status not in (RELOADING, LOADING, CHECKING, IMPORTING)

    @property
    def draft_sentence(self) -> str:
        """For the model's page. It is empty unless a replica has tried to load a draft model."""
        if not (self.draft and (info := self.version.info) and (settings := self.version.settings)):
            return ""
        subject, name = f"Version {self.version.number}", settings.draft_model
        if self.draft.problem:
            return f"{subject} runs without its draft model, {name}. {self.draft.problem}"
        draft = f"version {info.draft.version} of {name}" if info.draft else name
        if self.draft.acceptance is None:
            return f"{subject} has {draft} as its draft, which only a lone greedy answer uses."
        return (
            f"{subject} has accepted {self.draft.acceptance}% of the guesses of its draft, {draft}."
        )


@dataclass(frozen=True)
class ModelStatus:
    versions: list[VersionStatus]  # Newest first.
    status: str
    serving: list[int]
    problem: str
    plan: releases.Plan
    crowded: bool = False
    answers: bool = False  # A request that names no version would be answered.

    @property
    def badge(self) -> str:
        """The status on pages. The API keeps `serving`, which scripts wait for before promoting."""
        return (
            NOT_PROMOTED if self.status in (SERVING, STANDBY) and not self.answers else self.status
        )

    @property
    def settled(self) -> bool:
        return all(version.settled for version in self.versions)

    @property
    def devices(self) -> list[str]:
        return sorted({device for version in self.versions for device in version.devices})

    @property
    def faulty(self) -> list[VersionStatus]:
        """The versions whose model process has ended unexpectedly in the last day."""
        return [each for each in self.versions if each.faults.last_at > time.time() - 86_400]


class _Outage(NamedTuple):
    status: str
    reason: str = ""


def _placement(reports: list[ServableReport]) -> Placement:
    """If replicas differ, one of them has moved the model to a process of its own."""
    placements = [Placement(each.isolation, each.isolation_reason) for each in reports]
    return max(placements, key=lambda p: (p.isolation == OWN, p.isolation), default=Placement())


def _faults(reports: list[ServableReport]) -> Faults:
    counts = sum((Counter(each.faults.counts) for each in reports), Counter[str]())
    latest = max((each.faults for each in reports), key=lambda f: f.last_at, default=Faults())
    return Faults(dict(counts), latest.last, latest.last_at)


def _draft(reports: list[ServableReport]) -> DraftReport | None:
    """The first problem, or else the mean over the replicas."""
    drafts = [each.draft for each in reports if each.draft]
    rates = [each.acceptance for each in drafts if each.acceptance is not None]
    problem = next((each.problem for each in drafts if each.problem), "")
    return DraftReport(problem, round(mean(rates)) if rates else None) if drafts else None


def _needed_versions(version: Version) -> set[tuple[str, int]]:
    """The versions that must be loaded for a pipeline to answer. 0 means a model's default."""
    if not (version.stored_blueprint and version.info):
        return set()
    return {
        (name, number or version.held.get(name, 0)) for name, number in callers.members(version)
    }


def open_jobs() -> QuerySet[Job]:
    """Jobs under way, and failed jobs that are not resolved yet.

    A later job or upload resolves a failure, as does disabling the model or removing the version.
    """
    jobs = Job.objects.preparing()
    later = jobs.filter(version__model=OuterRef("version__model"), pk__gt=OuterRef("pk"))
    # One change queues a check of each wanted version. These do not resolve each other's failures.
    follow_up = later.filter(
        Q(version=OuterRef("version")) | Q(created_at__gt=OuterRef("finished_at"))
    )
    unresolved = ~Exists(later) | (Q(version__state=Version.State.READY) & ~Exists(follow_up))
    failed = jobs.filter(unresolved, state=Job.State.FAILED, version__model__enabled=True)
    return Job.objects.under_way() | failed.exclude(version__state=Version.State.REMOVED)


class Fleet:
    """The live replicas and unfinished jobs, read once for any number of models."""

    def __init__(self) -> None:
        replicas = list(Replica.objects.live())
        self._replicas = len(replicas)
        self._has_worker = Worker.objects.live().exists()
        self._busy = {job.version_id: job for job in Job.objects.unfinished().defer("log")}
        # Read after the jobs: the caller may have read its versions before a job ended.
        ready = list(Version.objects.ready().values_list("pk", "passed_job", "error"))
        self._passed = {pk: job for pk, job, _ in ready}
        self._errors = {pk: error for pk, _, error in ready}
        self._reports: dict[int, list[ServableReport]] = defaultdict(list)
        self._members: dict[str, ModelStatus | None] = {}
        for replica in replicas:
            for report in replica.reports:
                self._reports[report.version_id].append(report)

    def model_status(self, model: Model) -> ModelStatus:
        route, plan = snapshots.route(model), model.plan()
        versions = [self._status(version, route) for version in model.versions.all()]
        serving = [entry for entry in versions if entry.serving]
        wanted = [entry for entry in versions if entry.version.number in route.specs]
        # Old uploads that failed are history; only the newest and wanted versions matter.
        problems = [entry for entry in versions[:1] + wanted if entry.problem]
        if model.enabled and not route.specs and not model.from_file:
            # The policy may be passing over ready versions.
            problems += [entry for entry in versions if entry.status == UNLOADED]
        problem, answers = problems[0].detail if problems else "", False
        if not model.enabled:
            status = DISABLED
        elif serving and (outage := self._default_outage(model, route, plan, versions)):
            status, problem = outage.status, outage.reason or problem
        elif serving:
            all_standby = all(entry.status == STANDBY for entry in serving)
            loaded_status = STANDBY if all_standby else SERVING
            status = loaded_status if all(entry.settled for entry in versions) else RELOADING
            answers = bool(route.default or plan.live)
        else:
            without_versions = FAILED if model.file_problem else EMPTY
            status = (wanted or versions)[0].status if versions else without_versions
        return ModelStatus(
            versions=versions,
            status=status,
            serving=sorted(entry.version.number for entry in serving),
            problem=model.file_problem or problem,
            plan=plan,
            crowded=bool(problems) and problems[0].crowded,
            answers=answers,
        )

    def version_status(self, version: Version) -> VersionStatus:
        return self._status(version, snapshots.route(version.model))

    def _default_outage(
        self, model: Model, route: Route, plan: releases.Plan, versions: list[VersionStatus]
    ) -> _Outage | None:
        """Why a request that names no version would fail, though some version is loaded."""
        if not route.specs:
            return _Outage(RELOADING)  # Replicas are about to unload what they have.
        if not route.default and not plan.live:
            return None if model.require_promotion else _Outage(UNLOADED)
        default = [e for e in versions if e.version.number in (route.default or plan.live)]
        # A replica may still hold such a version, but only until it restarts.
        if lost := [entry for entry in default if entry.version.number not in route.specs]:
            return _Outage(FAILED if lost[0].settled else lost[0].status, lost[0].detail)
        loaded = {entry.version.number for entry in versions if entry.serving}
        if missing := [entry for entry in default if not entry.serving]:
            # Until the new default is loaded, replicas keep serving the previous default.
            outgoing = loaded.difference(route.specs).intersection(model.been_live)
            if outgoing or route.stand_in(loaded):
                return None
            first = missing[0]
            return _Outage(first.status, first.detail if first.problem else "")
        members = {member for entry in default for member in _needed_versions(entry.version)}
        return next(filter(None, (self._member_outage(*each) for each in sorted(members))), None)

    @cached_property
    def _called_models(self) -> dict[str, Model]:
        defined = Version.objects.filter(stored_blueprint__isnull=False)
        names = {name for version in defined for name, _ in callers.members(version)}
        called = Model.objects.filter(name__in=names).prefetch_related("versions")
        return {model.name: model for model in called}

    def _member_outage(self, name: str, number: int) -> _Outage | None:
        if name not in self._members:
            self._members[name] = None
            if model := self._called_models.get(name):
                self._members[name] = self.model_status(model)
        if not (member := self._members[name]):
            return _Outage(RELOADING)  # It was deleted after the pipeline was read.
        if number in member.serving if number else member.answers:
            return None
        if not member.settled:
            return _Outage(LOADING)
        reason = f"It calls '{name}', which is not serving. {member.problem}"
        return _Outage(FAILED, reason.strip())

    def _why_waiting(self, job: Job | None) -> str:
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
        loaded_status = SERVING if devices else STANDBY

        def status(word: str, detail: str = "", problem: bool = False) -> VersionStatus:
            known = VersionStatus(version, word, serving, detail, problem, devices=devices)
            return replace(
                known, placement=_placement(reports), faults=_faults(reports), draft=_draft(reports)
            )

        if version.state == Version.State.PENDING and version.pending_import:
            job = self._busy.get(version.pk)
            running = job and job.state == Job.State.RUNNING
            step = (job.step or "Starting") if job and running else "Waiting for a worker"
            return VersionStatus(
                version, IMPORTING, False, step, progress=job.progress if job else None
            )
        if version.state == Version.State.PENDING:
            return status(CHECKING, self._why_waiting(self._busy.get(version.pk)))
        if version.state == Version.State.FAILED:
            return status(FAILED, f"Version {version.number} failed: {version.error}", True)
        if version.admission == Version.Admission.PENDING:
            return status(CHECKING, "" if self._has_worker else self._why_waiting(None))
        if version.admission:
            return status(HELD, f"Version {version.number} is held. {version.hold_reason}", True)
        if absence := route.absent.get(version.number):
            unserved = FAILED if absence.failed else UNLOADED
            return status(SERVING if serving else unserved, absence.reason, absence.failed)
        if not self._replicas:
            return status(NO_SERVER, "No server is running. Start one with `vinoteca serve`.")

        for report in reports:
            if report.state == "crowded" and route.unload_first:
                continue  # The replica is about to unload the old copy.
            if report.state in (FAILED, "crowded") and report.job == version.passed_job:
                detail = f"The server could not load version {version.number}: {report.error}"
                failure = status(loaded_status if serving else FAILED, detail, True)
                return replace(failure, crowded=report.state == "crowded")
        if not serving:
            return status(LOADING)
        if version.pk in self._busy or set(jobs) != {self._passed.get(version.pk)}:
            return status(RELOADING)
        if version.error != self._errors[version.pk]:
            return status(RELOADING)  # Its job has just failed, and the next reading says why.
        if version.error:
            kept = "definition" if version.stored_blueprint else "settings"
            kept = "files and settings" if version.place else kept
            detail = f"Version {version.number} keeps its last good {kept}. {version.error}"
            return status(loaded_status, detail, True)
        if version.stored_blueprint and (info := version.info) and info.warning:
            return status(loaded_status, info.warning, True)
        return status(loaded_status)
