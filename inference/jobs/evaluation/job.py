"""The worker's side of an evaluation."""

import logging
from pathlib import Path

from inference.jobs import resources
from inference.jobs.child import run_child
from inference.jobs.evaluation.inputs import routes_of, stored_examples
from inference.jobs.lease import Lease
from inference.jobs.messages import Examination
from registry.errors import Rejected
from registry.models import Evaluation, Version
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
            own=routes_of(job.version, lease, scratch),
            baseline=routes_of(baseline, lease, scratch) if baseline else None,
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
    number = evaluation.baseline if evaluation.replayed else version.model.plan().main
    others = version.model.versions.exclude(pk=version.pk).filter(stored_findings__isnull=False)
    return others.ready().filter(number=number or 0).first()


def _write_examples(evaluation: Evaluation, folder: Path, lease: Lease) -> int:
    if evaluation.replayed:
        (folder / "0").write_bytes(evaluation.replayed)
        return 1
    if not evaluation.test_set:
        return 0
    count = 0
    contents = stored_examples(evaluation.job.version.model, evaluation.test_set)
    for count, content in enumerate(contents, 1):
        (folder / str(count - 1)).write_bytes(content)
        lease.keep()
    return count
