from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db import connection, transaction
from django.db.models import F

from registry.contract import releases
from registry.models import AuditEntry, Model, Revision
from registry.services import drafts, pipeline_checks

BY_FILE = "config file"

# The `before_commit` steps of the current change. It is None outside a change.
_steps: ContextVar[list[Callable[[], None]] | None] = ContextVar("steps", default=None)

# A machine that froze inside a change would otherwise hold up all the others for hours.
_SET_TIMEOUTS = (
    "SET LOCAL lock_timeout = '20s'; SET LOCAL idle_in_transaction_session_timeout = '60s'"
)


@contextmanager
def change() -> Iterator[None]:
    """A transaction that replicas will notice.

    It locks the revision's row first, so changes happen one at a time and whatever the block reads
    stays true until it commits.
    """
    with transaction.atomic():
        if connection.vendor == "postgresql":
            connection.cursor().execute(_SET_TIMEOUTS)
        while not Revision.objects.update(number=F("number") + 1):
            Revision.objects.bulk_create([Revision(pk=1)], ignore_conflicts=True)
        steps: list[Callable[[], None]] = []
        outer, token = _steps.get(), _steps.set(steps)
        try:
            yield
            if transaction.get_rollback():
                return
            if outer is None:
                for step in steps:
                    step()
                recheck_pipelines()
                drafts.follow()
            else:
                outer += steps
        finally:
            _steps.reset(token)


def recheck_pipelines() -> None:
    """Every change ends with this, since any change may alter a model that a pipeline calls."""
    for model_id in sorted(pipeline_checks.recheck()):
        note_live(model_id, pipeline_checks.BY_CHECK)


def before_commit(step: Callable[[], None]) -> None:
    """Runs the step just before the current change commits. A refusal or a preview skips it."""
    steps = _steps.get()
    assert steps is not None
    steps.append(step)


def await_changes() -> None:
    """Waits for any running change. On PostgreSQL, a commit can land after its connection is
    lost."""
    if connection.vendor == "postgresql":
        with transaction.atomic():
            connection.cursor().execute(_SET_TIMEOUTS)
            Revision.objects.select_for_update().first()


def note_live(model_id: int, by: str) -> dict[str, Any]:
    """Records a release if the live versions differ. End each change that may alter them with this.

    Returns the details to add to the change's history entry.
    """
    model = Model.objects.get(pk=model_id)
    live = releases.write(model.plan().live if model.enabled else {})
    before = last.versions if (last := model.releases.first()) else {}
    if live == before:
        return {}
    model.releases.create(name=model.name, versions=live, by=by)
    model.been_live = sorted({*model.been_live, *map(int, live)})
    model.save(update_fields=["been_live"])
    return {"live": {"before": before, "after": live}}


def record(by: str, action: str, subject: object, **details: Any) -> None:
    AuditEntry.objects.create(by=by, action=action, subject=str(subject), details=details)
