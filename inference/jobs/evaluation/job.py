"""The worker's side of an evaluation."""

import logging
from pathlib import Path

from msgspec.structs import replace

from inference.jobs import resources
from inference.jobs.child import run_child
from inference.jobs.lease import Lease
from inference.jobs.messages import Examination
from inference.jobs.transfers import fetch
from registry import snapshots
from registry.contract.releases import DEFAULT
from registry.contract.specs import Route
from registry.errors import Rejected
from registry.models import Evaluation, Model, StoredExample, Version
from registry.reports import callers
from registry.services import evaluations
from registry.storage import store

logger = logging.getLogger(__name__)

TIME_LIMIT_SECONDS = 6 * 3600


def run(lease: Lease) -> None:
    job, evaluation = lease.job, lease.job.evaluation
    baseline = _baseline(evaluation)
    # Not the version's own scratch folder, which a tuning of it may be using.
    with store.staging() as scratch:
        (folder := scratch / "examples").mkdir()
        order = Examination(
            name=job.version.model.name,
            own=_routes(job.version, lease, scratch / "own"),
            baseline=_routes(baseline, lease, scratch / "baseline") if baseline else None,
            folder=str(folder),
            count=_write_examples(evaluation, folder, lease),
            shows_all=bool(evaluation.replayed),
        )
        job.step = "Starting"
        with resources.shared_cpu(lease):
            outcome = run_child(
                lease, "evaluation.child", order, noun="evaluation", seconds=TIME_LIMIT_SECONDS
            )
    if not outcome.result:
        raise Rejected(outcome.error)
    number = baseline.number if baseline else None
    evaluations.finish(job, number, outcome.result, outcome.differences)
    logger.info("%s is evaluated", job.version)


def _baseline(evaluation: Evaluation) -> Version | None:
    """The version that answered a replayed request, or else the live one with most traffic."""
    version = evaluation.job.version
    live = version.model.plan().live
    number = (
        evaluation.baseline if evaluation.replayed else max(live, key=live.__getitem__, default=0)
    )
    others = version.model.versions.exclude(pk=version.pk).filter(stored_findings__isnull=False)
    return others.ready().filter(number=number or 0).first()


def _routes(version: Version, lease: Lease, cache: Path) -> dict[str, Route]:
    """The version as its model's only one and, for a pipeline, the models that it calls."""
    if not version.info:
        raise Rejected(f"{version} fails its check. {version.error}")
    spec = snapshots.spec(version.model, version)
    if spec.info.generation:  # Only one process of a machine may use its usual cache folder.
        spec = replace(spec, source=replace(spec.source, cache_dir=str(cache), cache_limit=0))
    routes = {spec.name: Route({spec.version: spec}, aliases={DEFAULT: {spec.version: 100}})}
    members = {name for name, _ in callers.members(version)} if version.stored_blueprint else ()
    for model in Model.objects.filter(name__in=members).prefetch_related("versions"):
        routes[model.name] = replace(snapshots.route(model), on_demand=False)
    for each in (each for route in routes.values() for each in route.specs.values()):
        if not each.info.pipeline:
            fetch(each.source, lease)
    return routes


def _write_examples(evaluation: Evaluation, folder: Path, lease: Lease) -> int:
    if evaluation.replayed:
        (folder / "0").write_bytes(evaluation.replayed)
        return 1
    if not evaluation.test_set:
        return 0
    model, count = evaluation.job.version.model, 0
    rows = StoredExample.objects.filter(test_set__model=model, test_set__name=evaluation.test_set)
    # One query, so that a test set which is being replaced is read whole, old or new.
    for count, content in enumerate(rows.values_list("content", flat=True), 1):
        (folder / str(count - 1)).write_bytes(content)
        lease.keep()
    if not count:
        raise Rejected(f"'{model}' has no test set '{evaluation.test_set}'. Upload it.")
    return count
