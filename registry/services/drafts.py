"""Keeps each language model on the live version of the model that its `draft_model` names."""

from registry.contract.specs import Draft
from registry.models import Job, Model
from registry.services.queueing import queue_check

BY_DRAFT = "draft model"


def live_draft(name: str) -> Draft | None:
    """The live version with the largest share. A disabled model counts too, so that a draft need
    not be loaded a second time on its own."""
    model = Model.objects.filter(name=name).prefetch_related("versions").first() if name else None
    if not (model and (number := model.plan().main)):
        return None
    version = next(each for each in model.versions.all() if each.number == number)
    return Draft(
        model=name,
        version=number,
        folder=version.folder,
        entry=version.entry,
        files=tuple(sorted(version.files)),
        checksum=version.checksum,
        place=version.place,
    )


def follow() -> None:
    """Queues a check of each wanted version whose draft has been replaced, added or deleted.

    Every change ends with this, and that includes the end of a check. So a version that is being
    checked can be passed over. One whose check has failed keeps its old draft until a reload.
    """
    for model in Model.objects.exclude(draft_model="").prefetch_related("versions"):
        draft, wanted = live_draft(model.draft_model), model.plan().wanted
        for version in model.versions.all():
            if version.number not in wanted or version.error or version.settings != model.settings:
                continue
            outdated = (info := version.info) and info.generation and info.draft != draft
            if outdated and not Job.objects.unfinished().filter(version=version).exists():
                queue_check(version, by=BY_DRAFT)


def check_again(name: str) -> None:
    """For a change that deletes files of the model `name`. A check under way may be reading them
    as its draft, and would fail. With a later check queued, that failure does not count."""
    for job in Job.objects.unfinished().filter(version__model__draft_model=name):
        queue_check(job.version, by=BY_DRAFT)
