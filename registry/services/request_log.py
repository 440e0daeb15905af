"""Stores the requests that replicas have logged, and keeps the log within its bounds."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from django.db import connection, transaction
from django.utils import timezone

from registry.contract import names
from registry.models import ApiKey, Job, LoggedRequest, Model

MAX_AGE, MAX_BODY_AGE = timedelta(days=7), timedelta(days=1)
MAX_SUCCESSES, MAX_ERRORS = 100_000, 10_000  # For each model.
MAX_BODIES, MAX_BODY_BYTES = 20_000, 256 << 20  # In all.
_COLUMNS = (
    *("request_id", "at", "model_id", "name", "version", "key", "route", "status", "failed"),
    *("latency_ms", "error", "stored_request", "stored_response", "captured_bytes"),
)


class Entry(NamedTuple):
    request_id: bytes
    at: float  # In Unix time.
    name: str
    version: int
    key_id: int | None  # 0 for the playground's token or the key file.
    route: str
    status: int
    seconds: float
    error: str
    request: bytes | None = None
    response: bytes | None = None


def store(entries: Sequence[Entry]) -> None:
    """It inserts with plain SQL, since the ORM would take several times as long under the GIL."""
    named = {each.name: _storable(each.name, names.MAX_LENGTH) for each in entries}
    with transaction.atomic(), connection.cursor() as cursor:
        ids = dict(Model.objects.filter(name__in=named.values()).values_list("name", "pk"))
        used = {each.key_id for each in entries if each.key_id}
        keys = {None: "", 0: "(token or key file)"}
        keys |= ApiKey.objects.filter(pk__in=used).values_list("pk", "name") if used else {}
        rows = [
            (
                each.request_id.decode(),
                connection.ops.adapt_datetimefield_value(datetime.fromtimestamp(each.at, UTC)),
                ids.get(each.name),
                named[each.name],
                each.version or None,
                keys.get(each.key_id, "(revoked)"),
                _storable(each.route, 300),
                each.status,
                each.status >= 400,
                round(each.seconds * 1000, 3),
                each.error and _storable(each.error, 1000),
                each.request,
                each.response,
                len(each.request or b"") + len(each.response or b""),
            )
            for each in entries
            if each.name in ids or not each.version  # Or else the model has just been deleted.
        ]
        columns = ", ".join(map(connection.ops.quote_name, _COLUMNS))
        blanks, table = ", ".join(["%s"] * len(_COLUMNS)), LoggedRequest._meta.db_table
        cursor.executemany(f"INSERT INTO {table} ({columns}) VALUES ({blanks})", rows)


def trim_counts(model_names: Iterable[str]) -> None:
    """For the models that have new entries, and for the requests that named no model."""
    valid = [_storable(name, names.MAX_LENGTH) for name in model_names]
    for model in [*Model.objects.filter(name__in=valid).values_list("pk", flat=True), None]:
        for failed, most in ((False, MAX_SUCCESSES), (True, MAX_ERRORS)):
            rows = LoggedRequest.objects.filter(model=model, failed__in=[failed])
            for newest_dropped in rows.values_list("pk", flat=True)[most : most + 1]:
                rows.filter(pk__lte=newest_dropped).delete()


def trim_bodies() -> None:
    """An entry stays when its bodies go."""
    captured, room = LoggedRequest.objects.filter(captured_bytes__gt=0), MAX_BODY_BYTES
    oldest = timezone.now() - MAX_BODY_AGE
    for count, (pk, size, at) in enumerate(captured.values_list("pk", "captured_bytes", "at")):
        if (room := room - size) < 0 or count == MAX_BODIES or at < oldest:
            empty = {"stored_request": None, "stored_response": None, "captured_bytes": 0}
            captured.filter(pk__lte=pk).update(**empty)
            return


def expire() -> None:
    """Workers call it now and then, so that what is old goes even if no request comes."""
    trim_bodies()
    now, rows = timezone.now(), LoggedRequest.objects.order_by("pk")
    if (first := rows.values_list("at", flat=True).first()) and first < now - MAX_AGE:
        kept = rows.filter(at__gte=now - MAX_AGE).values_list("pk", flat=True).first()
        (rows.filter(pk__lt=kept) if kept else rows).delete()
    replays = Job.objects.filter(evaluation__replayed__isnull=False)
    if (old := replays.filter(created_at__lt=now - MAX_BODY_AGE)).exists():
        old.delete()


def _storable(text: str, most: int) -> str:
    return text[:most].replace("\0", "?").encode(errors="replace").decode()
