import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from django.db import DatabaseError, connection
from django.db.models.functions import Now
from django.utils import timezone

from registry.contract import scopes as scope_rules
from registry.contract.names import check_name
from registry.errors import BadSetting
from registry.models import ApiKey, RevokedKey
from registry.services.changes import change, record


def create_key(
    *,
    name: str,
    scopes: Iterable[str],
    by: str,
    secret: str | None = None,
    model_names: Iterable[str] = (),
    expires_at: datetime | None = None,
    requests_per_minute: int = 0,
    submission: str = "",
) -> tuple[ApiKey, str]:
    """Returns the key's row and its secret, which nothing can recover later."""
    if expires_at and expires_at <= timezone.now():
        raise BadSetting("expires_at", "That moment has passed.")
    model_names = sorted(set(model_names))
    try:
        for model in model_names:  # A model need not exist yet: a key may be for its first upload.
            check_name(model)
    except BadSetting as error:
        raise BadSetting("models", str(error)) from None
    # Part of a chosen secret could help to guess the rest, so only generated keys show a prefix.
    generated = f"vino_{secrets.token_urlsafe(32)}"
    with change():
        key = ApiKey.objects.create(
            name=name,
            scopes=sorted(set(scopes), key=scope_rules.ALL.index),
            prefix="" if secret else generated[:11],
            digest=scope_rules.digest(secret or generated),
            created_by=by,
            model_names=model_names,
            expires_at=expires_at,
            requests_per_minute=requests_per_minute,
            submission=submission,
        )
        # A user may choose a revoked secret again.
        RevokedKey.objects.filter(digest=key.digest).delete()
        record(by, "created key", key, **_describe(key))
    return key, secret or generated


def revoke_key(key: ApiKey, *, by: str) -> None:
    with change():
        deleted, _ = ApiKey.objects.filter(pk=key.pk).delete()
        if deleted:  # Otherwise someone else has just revoked it.
            RevokedKey.objects.create(digest=key.digest, submission=key.submission)
            record(by, "revoked key", key, **_describe(key))


def note_use(key: ApiKey) -> None:
    """For the management API. Replicas record the use of keys for inference."""
    ApiKey.objects.filter(pk=key.pk).update(last_used_at=Now())


def note_read(key: ApiKey) -> None:
    """Writes at most once a minute, since commands poll. A read must go on while the database is
    locked or full, so the use is then left for a later request to record."""
    if key.last_used_at and timezone.now() - key.last_used_at < timedelta(minutes=1):
        return
    with suppress(DatabaseError), _not_waiting():
        note_use(key)


@contextmanager
def _not_waiting() -> Iterator[None]:
    """On SQLite, any writer holds up all others. PostgreSQL locks only the key's own row."""
    if connection.vendor != "sqlite":
        yield
        return
    with connection.cursor() as cursor:
        (usual,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute("PRAGMA busy_timeout = 0")
        try:
            yield
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {usual}")


def _describe(key: ApiKey) -> dict[str, object]:
    """For the history. Names need not be unique, so the prefix says which key it was."""
    details = {
        "prefix": key.prefix,
        "scopes": key.scopes,
        "models": key.model_names,
        "requests_per_minute": key.requests_per_minute,
        "expires_at": key.expires_at and key.expires_at.isoformat(),
    }
    return {name: value for name, value in details.items() if value}
