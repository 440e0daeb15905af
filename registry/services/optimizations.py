"""Starts optimizations, and adds the versions that they make."""

import uuid

import msgspec

from registry.contract.optimizations import Findings, Limits
from registry.contract.runtimes import ONNX_RUNTIME
from registry.errors import BadSetting, Rejected
from registry.importers import Package
from registry.importers.formats import GGUF
from registry.job_types import OPTIMIZE
from registry.models import Job, Model, Optimization, Version
from registry.services import jobs, test_sets
from registry.services.changes import change, record
from registry.services.evaluations import checked_version
from registry.services.models import current, next_number, refuse_if_from_file
from registry.services.queueing import queue_check, queue_job
from registry.services.versions import file_columns
from registry.storage import leftovers


def start_optimization(
    model: Model, *, by: str, version: int | None = None, test_set: str = "", **given: float
) -> Optimization:
    """By default, it takes the live version and the captured requests. `given` are `Limits`."""
    limits = Limits(**given)
    if not 0 <= limits.max_drop <= 1:
        raise BadSetting("max_drop", "Give a share from 0 to 1, such as 0.01.")
    if not 0 <= limits.min_speedup <= 1000:
        raise BadSetting("min_speedup", "Give a ratio from 0 to 1,000, such as 1.1.")
    with change():
        original = _original(model := current(model), version)
        if test_set:
            test_sets.require(model, test_set)
        elif not test_sets.captured(model).exists():
            raise BadSetting("test_set", "Name a test set, or set capture_percent and wait.")
        if running := original.jobs.under_way().filter(kind=OPTIMIZE.kind).first():
            raise Rejected(f"{running} is optimizing {original}. Wait for it, or stop it.")
        job = queue_job(OPTIMIZE.kind, original, by=by)
        return Optimization.objects.create(
            job=job, test_set=test_set, **msgspec.structs.asdict(limits)
        )


def _original(model: Model, number: int | None) -> Version:
    refuse_if_from_file(model, "get an optimized version. Upload it under another name")
    if model.is_pipeline:
        raise Rejected(f"'{model}' is a pipeline. Optimize the models that it calls.")
    if not (number := number or model.plan().main):
        raise BadSetting("version", f"No version of '{model}' is live. Name one.")
    version = checked_version(model, number)
    if version.info and version.info.runtime == ONNX_RUNTIME:
        raise Rejected(f"{version} runs on ONNX Runtime, and only OpenVINO's graphs are optimized.")
    if version.format == GGUF:
        raise Rejected("A GGUF file is not optimized. Pull one of the sizes that its makers offer.")
    if version.optimized_from:
        raise Rejected(f"{version} is optimized already. Name version {version.optimized_from}.")
    return version


def finish(job: Job, findings: Findings, made: tuple[Package, uuid.UUID] | None) -> None:
    """`made` is the winner's files, and the folder in which the store has kept them."""
    try:
        with change():
            if jobs.finish(job, Job.State.SUCCEEDED):
                optimization = Optimization.objects.get(pk=job.pk)
                optimization.stored_findings = msgspec.to_builtins(findings)
                optimization.version = made and _add_version(job, optimization.summary, *made)
                optimization.save()
    finally:
        if made:
            leftovers.settle(made[1])


def _add_version(job: Job, summary: str, package: Package, folder: uuid.UUID) -> int:
    original = job.version
    model = current(original.model)
    version = model.versions.create(
        number=next_number(model),
        created_by=job.created_by,
        optimized_from=original.number,
        source=original.source,
        revision=original.revision,
        license=original.license,
        tags=original.tags,  # Its metrics were measured on other weights, so they are left out.
        folder=folder,
        **file_columns(package),
    )
    queue_check(version, by=job.created_by)
    record(job.created_by, "optimized", version, original=original.number, result=summary)
    return version.number
