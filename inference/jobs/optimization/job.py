"""The worker's side of an optimization."""

import hashlib
import logging
import shlex
import sys
from collections.abc import Iterator
from importlib.metadata import distributions
from pathlib import Path

from django.conf import settings
from msgspec.structs import replace

from inference.jobs import resources
from inference.jobs.child import run_child
from inference.jobs.evaluation.inputs import routes_of, stored_examples
from inference.jobs.lease import Lease
from inference.jobs.messages import OptimizationOrder
from inference.jobs.transfers import keep
from registry.contract import examples
from registry.contract.optimizations import MIN_EXAMPLES
from registry.errors import Rejected
from registry.models import Optimization
from registry.services import optimizations, test_sets
from registry.storage import store

logger = logging.getLogger(__name__)

TIME_LIMIT_SECONDS = 6 * 3600
_MOST_CAPTURED = 1000


def run(lease: Lease) -> None:
    _require_extra()
    job, optimization = lease.job, Optimization.objects.get(pk=lease.job.pk)
    with store.staging() as scratch:
        (folder := scratch / "examples").mkdir()
        order = OptimizationOrder(
            name=job.version.model.name,
            routes=routes_of(job.version, lease, scratch),
            folder=str(folder),
            count=_write_examples(optimization, folder, lease),
            limits=optimization.limits,
            scratch=str(scratch),
            max_bytes=settings.MAX_UPLOAD_BYTES,
        )
        job.step = "Starting"
        with resources.conversion_slot(lease), resources.shared_cpu(lease):
            reply = run_child(
                lease, "optimization.child", order, noun="optimization", seconds=TIME_LIMIT_SECONDS
            )
        if not reply.findings:
            raise Rejected(reply.error)
        made = (reply.package, keep(reply.package.root, lease)) if reply.package else None
        optimizations.finish(job, reply.findings, made)
    logger.info("%s: %s", job.version, reply.findings.summary(optimization.limits))


def _require_extra() -> None:
    if not any(distributions(name="nncf")):
        raise Rejected(
            f"Optimizing needs the optimize extra. Run `{shlex.quote(sys.executable)} -m pip "
            "install 'vinoteca[optimize]'` or, with Docker, `VINOTECA_CONVERT=1 docker compose up "
            "--build`. Then try again."
        )


def _write_examples(optimization: Optimization, folder: Path, lease: Lease) -> int:
    """Leaves out repeated inputs, so that none is both calibrated on and judged on."""
    seen: set[bytes] = set()
    for content in _contents(optimization):
        given = replace(examples.decode_example(content), place="", expected=None)
        if (digest := hashlib.sha256(examples.encode(given)).digest()) not in seen:
            (folder / str(len(seen))).write_bytes(content)
            seen.add(digest)
        lease.keep()
    if len(seen) < MIN_EXAMPLES:
        raise Rejected(
            f"Optimizing needs at least {MIN_EXAMPLES} examples that differ, and found "
            f"{len(seen)}. A few hundred are better."
        )
    return len(seen)


def _contents(optimization: Optimization) -> Iterator[bytes]:
    model = optimization.job.version.model
    if optimization.test_set:
        return stored_examples(model, optimization.test_set)
    return map(examples.encode, test_sets.captured_examples(model, _MOST_CAPTURED))
