"""Boards: the parts of admin pages that are rendered with the page, then updated by WebSocket."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import timedelta
from functools import cached_property
from typing import Any

from django.conf import settings
from django.contrib.auth.context_processors import PermWrapper
from django.template.loader import render_to_string
from django.utils import timezone

from registry.admin.model_pages import sections, trials
from registry.contract import devices, kinds, releases
from registry.models import (
    ConfigFile,
    Evaluation,
    Job,
    Model,
    Optimization,
    Replica,
    Tuning,
    Version,
    Worker,
)
from registry.models.processes import BUSY_LOOP
from registry.models.traffic import EVERY_MODEL
from registry.pipelines.drawing import Drawing, draw
from registry.reports import callers, comparison, traffic
from registry.reports.python_snippets import python_program
from registry.reports.rollouts import stages
from registry.reports.snippets import curl_line
from registry.reports.status import Fleet, ModelStatus, open_jobs

_LISTED_JOBS = 10
_LISTED_RELEASES = 5


class Board:
    """`html` maps element ids to their contents. `data` holds values for the page's scripts."""

    permission = "registry.view_model"
    poll_seconds = 0.5

    def __init__(self, user: Any, base_url: str, csrf_token: str, pk: int = 0) -> None:
        self.user, self.base_url, self.pk = user, base_url, pk
        self._context = {"perms": PermWrapper(user), "csrf_token": csrf_token}

    def html(self) -> dict[str, str]:
        raise NotImplementedError

    def data(self) -> dict[str, Any]:
        return {}

    def slow_data(self) -> dict[str, Any]:
        """Data that is recomputed only when a new interval of traffic has been recorded."""
        return {}

    def _render(self, template: str, **context: Any) -> str:
        return render_to_string(f"registry/boards/{template}.html", self._context | context)


def annotate_status(models: Iterable[Any], recent: Mapping[str, traffic.Summary]) -> None:
    """Sets `actual` and `traffic` on each model, for the tables that list models."""
    fleet = Fleet()
    for model in models:
        model.actual, model.traffic = fleet.model_status(model), recent[model.name]


class Dashboard(Board):
    def html(self) -> dict[str, str]:
        recent = traffic.recent()
        models: list[Any] = list(Model.objects.prefetch_related("versions"))
        annotate_status(models, recent)
        models.sort(
            key=lambda model: (
                not (model.actual.problem or model.actual.faulty),
                -model.traffic.requests,
            )
        )
        file = ConfigFile.objects.first()
        counts = {
            "models": len(models),
            "serving": sum(model.actual.answers for model in models),
            "replicas": Replica.objects.live().count(),
            "workers": Worker.objects.live().count(),
        }
        figures = self._render("figures", traffic=recent[EVERY_MODEL], counts=counts)
        # Start-up takes the main thread too, so a replica counts only while there is traffic.
        live = Replica.objects.live() if recent[EVERY_MODEL].requests else Replica.objects.none()
        busy = list(live.filter(loop_load__gte=BUSY_LOOP))
        return {
            "file": self._render("config_file", file=file, notes=file and file.notes[:20]),
            "figures": self._render("busy_loops", replicas=busy) + figures,
            "models": self._render("models", models=models),
            "jobs": self._render("jobs", jobs=self._jobs()),
        }

    def slow_data(self) -> dict[str, Any]:
        return {"traffic": traffic.series()}

    def _jobs(self) -> list[Job]:
        if not self.user.has_perm("registry.view_job"):
            return []
        return list(open_jobs().select_related("version__model").defer("log")[:_LISTED_JOBS])


class ModelBoard(Board):
    @cached_property
    def model(self) -> Model:
        return Model.objects.prefetch_related("versions").get(pk=self.pk)

    @cached_property
    def actual(self) -> ModelStatus:
        return Fleet().model_status(self.model)

    def html(self) -> dict[str, str]:
        model, actual = self.model, self.actual
        rows = [(entry, self._flag(entry.version)) for entry in actual.versions]
        history = model.releases.all()[:_LISTED_RELEASES]
        return {
            "overview": self._render(
                "overview",
                model=model,
                actual=actual,
                rows=rows,
                job=self._job(),
                file=ConfigFile.objects.first() if model.from_file else None,
                drawing=self._drawing(),
                callers=callers.of(model.name),
                tuned=Tuning.objects.filter(job__version__model=model).exists(),
                rollout=model.rollouts.filter(state="running").first(),
                gpu_note=self._gpu_note(),
            ),
            "releases": self._render("releases", model=model, plan=actual.plan, history=history),
            "calling": self._render("calling", **self._usage_examples()),
            "figures": self._render("figures", traffic=traffic.recent([model.name])[model.name]),
        }

    def data(self) -> dict[str, Any]:
        return {
            "playground": self._playground(),
            "settings": sections.names(sections.kinds_of(self.model)),
        }

    def slow_data(self) -> dict[str, Any]:
        return {"traffic": traffic.series(self.model.name)}

    def _playground(self) -> dict[str, Any]:
        """The versions and aliases that can be tried. `like` names the version with the panels."""
        actual = self.actual
        loaded = [entry.version for entry in actual.versions if entry.serving]
        # A pipeline that has just failed its check has no info, though a replica still holds it.
        serving = {version.number: info for version in loaded if (info := version.info)}
        named = {name: to for name, to in actual.plan.aliases.items() if name != releases.DEFAULT}
        targets = [
            {"choice": name, "label": f"{name or 'default'}: {releases.describe(to)}", "like": like}
            for name, to in {"": actual.plan.live, **named}.items()
            if to and (like := max(to, key=to.__getitem__)) in serving
        ]
        targets += [{"choice": str(n), "label": f"Version {n}", "like": n} for n in serving]
        return {
            "model": self.model.name,
            "settled": actual.settled,
            "targets": targets,
            "panels": {n: kinds.of(info).panels(info) for n, info in serving.items()},
        }

    def _job(self) -> Job | None:
        """The check or import that needs attention, or else any job that is under way."""
        if not self.user.has_perm("registry.view_job"):
            return None
        jobs = Job.objects.filter(version__model=self.model)
        job = jobs.preparing().exclude(state="succeeded").first()
        if job and job.is_latest():
            return job
        return jobs.under_way().first()

    def _drawing(self) -> Drawing | None:
        """The graph of the pipeline's live version or, if none is live, of its latest."""
        live = self.actual.plan.live
        for version in sorted(self.model.versions.all(), key=lambda v: -live.get(v.number, 0)):
            if blueprint := callers.blueprint_of(version):
                return draw(blueprint.definition)
        return None

    def _gpu_note(self) -> str:
        machines = Replica.objects.live().values_list("devices", flat=True)
        present = {device: name for each in machines for device, name in each.items()}
        return devices.unused_gpus(self.model.target_device, present)

    def _flag(self, version: Version) -> comparison.Flag | None:
        """Warns of incompatibility, but only for the newest uploads and a newly live version."""
        live = self.actual.plan.live
        ahead = version.number > max(*live, self.model.last_version - 5, 0)
        fresh = version.number in live and timezone.now() - version.created_at < timedelta(days=1)
        return comparison.flag(version) if ahead or fresh else None

    def _usage_examples(self) -> dict[str, Any]:
        live = self.actual.plan.live
        serving = [
            e.version for e in self.actual.versions if e.serving and e.version.number in live
        ]
        shown = max(serving, key=lambda version: live[version.number], default=None)
        if not (shown and (info := shown.info)):
            return {}
        call = (self.base_url, self.model.name, info)
        return {
            "shown": shown,
            "base_url": self.base_url,
            "curl": curl_line(*call, needs_key=settings.KEY_REQUIRED),
            "python": python_program(*call, needs_key=settings.KEY_REQUIRED),
        }


class JobBoard(Board):
    permission = "registry.view_job"

    def html(self) -> dict[str, str]:
        job = Job.objects.select_related("version__model").get(pk=self.pk)
        return {"job": self._render("job", job=job, replaced=not job.is_latest())}


class TuningBoard(Board):
    def html(self) -> dict[str, str]:
        tuning = Tuning.objects.select_related("job__version__model").get(pk=self.pk)
        return {"tuning": self._render("tuning", **trials.present(tuning))}


class EvaluationsBoard(Board):
    def html(self) -> dict[str, str]:
        model = Model.objects.get(pk=self.pk)
        rows = Evaluation.objects.filter(job__version__model=model, replayed=None)
        latest = rows.select_related("job__version").defer("stored_differences", "job__log")[:30]
        return {"evaluations": self._render("evaluations", evaluations=latest)}


class EvaluationBoard(Board):
    def html(self) -> dict[str, str]:
        rows = Evaluation.objects.select_related("job__version__model").defer("replayed")
        evaluation = rows.get(pk=self.pk)
        version = evaluation.job.version
        context = {"job": evaluation.job, "version": version, "live": version.model.plan().live}
        context["is_replay"] = rows.filter(pk=self.pk, replayed__isnull=False).exists()
        html = self._render(
            "evaluation", evaluation=evaluation, result=evaluation.result, **context
        )
        return {"evaluation": html}


class OptimizationBoard(Board):
    def html(self) -> dict[str, str]:
        optimization = Optimization.objects.select_related("job__version__model").get(pk=self.pk)
        model = optimization.job.version.model
        html = self._render(
            "optimization",
            optimization=optimization,
            job=optimization.job,
            made=model.versions.filter(number=optimization.version or 0).first(),
            live=model.plan().live,
        )
        return {"optimization": html}


class RolloutsBoard(Board):
    def html(self) -> dict[str, str]:
        model = Model.objects.get(pk=self.pk)
        latest = list(model.rollouts.select_related("shadow")[:20])
        rollout = latest[0] if latest else None
        shadow = model.shadows.first()
        html = self._render(
            "rollouts",
            rollout=rollout,
            stages=rollout and stages(rollout),
            earlier=latest[1:],
            shadow=None if rollout and rollout.shadow == shadow else shadow,
            has_worker=Worker.objects.live().exists(),
        )
        return {"rollouts": html}


class MachinesBoard(Board):
    permission = "registry.view_replica"
    poll_seconds = 3  # The heartbeat interval.

    def html(self) -> dict[str, str]:
        replicas, workers = _live_first(Replica), _live_first(Worker)
        versions = Version.objects.select_related("model").only("number", "model__name").in_bulk()
        for replica in replicas:
            reports = [each for each in replica.reports if each.version_id in versions]
            replica.standby = sum(each.state == "standby" for each in reports)
            replica.rows = [(versions[r.version_id], r) for r in reports if r.state != "standby"]
            replica.rows.sort(key=lambda row: str(row[0]))
        running = Job.objects.filter(state=Job.State.RUNNING).select_related("version__model")
        for worker in workers:
            worker.jobs = [job for job in running if job.worker == worker.name]
        serving, working = _count_devices(replicas), _count_devices(workers)
        rows = [(*each, serving[each], working[each]) for each in sorted(serving + working)]
        html = self._render("machines", replicas=replicas, workers=workers, devices=rows)
        return {"machines": html}


def _live_first(table: type[Replica | Worker]) -> list[Any]:
    return sorted(table.objects.recent().with_silence(), key=lambda each: each.status != "live")


def _count_devices(processes: list[Any]) -> Counter[tuple[str, str]]:
    """How many live processes have each device, by its name and its hardware."""
    return Counter(each for p in processes if p.status == "live" for each in p.devices.items())


BOARDS: dict[str, type[Board]] = {
    "dashboard": Dashboard,
    "model": ModelBoard,
    "job": JobBoard,
    "tuning": TuningBoard,
    "machines": MachinesBoard,
    "evaluations": EvaluationsBoard,
    "evaluation": EvaluationBoard,
    "optimization": OptimizationBoard,
    "rollouts": RolloutsBoard,
}
