import hashlib
import uuid
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
from django.conf import settings

from registry import policy
from registry.contract.names import check_name
from registry.contract.provenance import Provenance
from registry.contract.releases import DEFAULT
from registry.contract.specs import PendingImport
from registry.errors import BadSetting, Breakage, Rejected, WouldBreak
from registry.importers import Incoming, Limits, Package, build_package
from registry.importers.formats import PRETRAINED
from registry.models import Job, Model, Rollout, Version
from registry.reports import callers
from registry.services import drafts, jobs
from registry.services.changes import change, note_live, record
from registry.services.models import (
    create_model,
    current,
    next_number,
    number_taken,
    refuse_if_from_file,
)
from registry.services.provenance import store_provenance
from registry.services.queueing import check_wanted, queue_check
from registry.services.rollout_endings import end_rollout, end_shadow
from registry.storage import leftovers, store


class Upload(NamedTuple):
    version: Version
    job: Job
    created: bool  # False when the files are those of the latest, or the chosen, version.


def add_version(
    *,
    name: str,
    files: Iterable[Incoming],
    by: str,
    weight_format: str = "",
    number: int | None = None,
    optimized_from: int | None = None,
    checksum: str = "",
    source: str = "",
    revision: str = "",
    provenance: Provenance | None = None,
) -> Upload:
    """Stores the files as the model's next version, or as `number`. A new model is created."""
    check_name(name)
    with store.staging() as scratch:
        package = build_package(files, scratch, Limits(settings.MAX_UPLOAD_BYTES))
        if checksum and checksum.lower() != package.checksum:
            raise BadSetting("checksum", f"The files differ: theirs is {package.checksum}.")
        pending = None
        if package.format == PRETRAINED:
            pending = PendingImport(convert=True, weight_format=weight_format)
        elif weight_format:
            raise Rejected(
                f"A weight format applies only to safetensors, and this is {package.format}."
            )
        columns = file_columns(package) | {
            "origin": origin_of(package.checksum, pending) if pending else "",
            "unconverted_checksum": package.checksum if pending else "",
            "import_options": {"weight_format": weight_format} if weight_format else None,
            "optimized_from": optimized_from,
            "source": source,
            "revision": revision,
        }
        folder = store.keep(package.root)
        try:
            with change():
                upload = create_version(
                    name, by=by, pending=pending, number=number, folder=folder, **columns
                )
                return record_added(upload, provenance, by, "uploaded", checksum=package.checksum)
        finally:
            leftovers.settle(folder)


def create_version(
    name: str, *, by: str, pending: PendingImport | None, number: int | None, **columns: Any
) -> Upload:
    """Call it inside a change. It adds no version if the files repeat those of the latest version,
    or of the version `number`."""
    model = Model.objects.filter(name=name).first() or create_model(name=name, by=by)
    refuse_if_from_file(model, "take uploads. Add a version's folder under its base_path")
    if model.is_pipeline:
        raise Rejected(f"'{name}' is a pipeline, and takes no files. Choose another name.")
    like = {"number": number} if number else {"optimized_from": columns.get("optimized_from")}
    if earlier := model.versions.filter(**like).first():
        identity = "origin" if pending else "checksum"
        if getattr(earlier, identity) == columns[identity]:
            return Upload(earlier, _job_for_repeat(earlier, by), created=False)
        if number:
            raise number_taken(earlier)
    version = model.versions.create(
        number=next_number(model, number),
        created_by=by,
        stored_order=msgspec.to_builtins(pending),
        **columns,
    )
    return Upload(version, queue_check(version, by=by), created=True)


def record_added(
    upload: Upload, given: Provenance | None, by: str, action: str, **details: str
) -> Upload:
    """Stores what was said about the version, even a repeated one, and writes the history."""
    changed = store_provenance(upload.version, given or Provenance())
    if upload.created:
        said = {key: values["after"] for key, values in changed.items()}
        record(by, action, upload.version, **details, **said)
    elif changed:
        record(by, "annotated", upload.version, **changed)
    return upload


def finish_import(job: Job, package: Package, folder: uuid.UUID) -> None:
    """Gives the job's version its final files, which the store has kept, and queues their check."""
    try:
        with change():
            if jobs.finish(job, Job.State.SUCCEEDED):
                version = Version.objects.filter(pk=job.version_id)
                version.update(folder=folder, stored_order=None, **file_columns(package))
                queue_check(version.get(), by=job.created_by)
                leftovers.discard_on_commit(job.version.folder)
    finally:
        leftovers.settle(folder)


def origin_of(*metadata: object) -> str:
    return hashlib.sha256(msgspec.json.encode(metadata)).hexdigest()


def file_columns(package: Package) -> dict[str, Any]:
    return {
        "entry": package.entry,
        "format": package.format,
        "files": package.files,
        "size": sum(package.files.values()),
        "checksum": package.checksum,
    }


def delete_version(version: Version, *, by: str) -> None:
    with change():
        model = current(version.model)
        if version.state != Version.State.REMOVED:
            refuse_if_from_file(model, "lose a version here. Remove the version's folder")
        if references := list(_references(model, version.number)):
            raise WouldBreak(references)
        if model.shadow and model.shadow["version"] == version.number:
            end_rollout(model, Rollout.State.STOPPED, f"{by} deleted the version.", by=by)
            end_shadow(model)
        Version.objects.filter(pk=version.pk).delete()
        leftovers.discard_on_commit(version.folder)
        check_wanted(model, by=by)
        drafts.check_again(model.name)
        was = {"checksum": version.checksum} if version.checksum else {}
        record(by, "deleted", version, **was, **note_live(model.pk, by))


def _references(model: Model, number: int) -> Iterator[Breakage]:
    """The pipelines, aliases and policy that need the version, and so prevent its deletion."""
    for caller in callers.of(model.name) if number in model.pinned else ():
        if number in caller.numbers and caller.pipeline.enabled:
            text = f"A pipeline calls version {number}. Change '{caller.pipeline}' first."
            yield Breakage(caller.pipeline.name, DEFAULT, text, stops=True)
    for alias, weights in model.plan().aliases.items():
        if number in weights:
            text = (
                f"The alias '{alias}' uses version {number}. Point it elsewhere, or delete it, "
                "first."
            )
            yield Breakage(model.name, alias, text, stops=True)
    if (rollout := model.rollouts.filter(state="running").first()) and number in rollout.previous:
        text = f"{rollout} may roll back to version {number}. Wait for it, or stop it."
        yield Breakage(model.name, DEFAULT, text, stops=True)
    others = [each for each in model.ready_numbers() if each != number]
    if others and not policy.choose(model.model_version_policy, others):
        text = (
            f"The version policy of '{model}' loads only version {number}. Change the policy "
            "first, so that another version takes over."
        )
        yield Breakage(model.name, DEFAULT, text, stops=True)
    elif others and number in model.plan().live and not _has_successor(model, others):
        text = f"An optimized version does not take over. Promote version {max(others)} first."
        yield Breakage(model.name, DEFAULT, text, stops=True)


def _has_successor(model: Model, others: list[int]) -> bool:
    chosen = policy.choose(model.model_version_policy, others, model.optimized_numbers())
    return DEFAULT in model.aliases or bool(chosen)


def _job_for_repeat(version: Version, by: str) -> Job:
    """Repeating a failed upload tries it again, since the cause may have been the machine."""
    job = version.jobs.preparing().first()
    if job is None or version.state == Version.State.FAILED:
        return queue_check(version, by=by)
    return job
