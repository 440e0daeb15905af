from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db import connection, transaction
from django.db.models import F

from registry import releases
from registry.models import AuditEntry, Model, Revision

BY_FILE = "config file"

_inside: ContextVar[bool] = ContextVar("inside a change", default=False)

# A machine that froze inside a change would otherwise hold up all the others for hours.
_PATIENCE = "SET LOCAL lock_timeout = '20s'; SET LOCAL idle_in_transaction_session_timeout = '60s'"


@contextmanager
def change() -> Iterator[None]:
    """A transaction that replicas will notice.

    It takes the revision's row first, so changes happen one at a time and whatever the block
    reads stays true until it commits.
    """
    from registry.services.pipelines import recheck  # It makes changes too.

    with transaction.atomic():
        if connection.vendor == "postgresql":
            connection.cursor().execute(_PATIENCE)
        while not Revision.objects.update(number=F("number") + 1):
            Revision.objects.bulk_create([Revision(pk=1)], ignore_conflicts=True)
        outermost, token = not _inside.get(), _inside.set(True)
        try:
            yield
            if outermost and not transaction.get_rollback():
                recheck()
        finally:
            _inside.reset(token)


def await_changes() -> None:
    """On PostgreSQL, a commit can still land after its connection has been lost."""
    if connection.vendor == "postgresql":
        with transaction.atomic():
            connection.cursor().execute(_PATIENCE)
            Revision.objects.select_for_update().first()


def note_live(model_id: int, by: str) -> None:
    """Call it at the end of any change that may alter what answers by default."""
    model = Model.objects.get(pk=model_id)
    live = releases.write(model.plan().live if model.enabled else {})
    last = model.releases.first()
    if live != (last.versions if last else {}):
        model.releases.create(name=model.name, versions=live, by=by)
        model.been_live = sorted({*model.been_live, *map(int, live)})
        model.save(update_fields=["been_live"])


def record(by: str, action: str, subject: object, **details: Any) -> None:
    AuditEntry.objects.create(by=by, action=action, subject=str(subject), details=details)
