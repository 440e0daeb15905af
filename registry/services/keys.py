import secrets
from collections.abc import Iterable

from registry import scopes as scope_rules
from registry.models import ApiKey
from registry.services.changes import change, record


def create_key(
    *, name: str, scopes: Iterable[str], by: str, secret: str | None = None
) -> tuple[ApiKey, str]:
    """Returns the key's row and its secret, which nothing can recover later."""
    # Part of a chosen secret could help to guess the rest, so only generated ones show a prefix.
    generated = f"vino_{secrets.token_urlsafe(32)}"
    with change():
        key = ApiKey.objects.create(
            name=name,
            scopes=sorted(set(scopes), key=scope_rules.ALL.index),
            prefix="" if secret else generated[:11],
            digest=scope_rules.digest(secret or generated),
            created_by=by,
        )
        record(by, "created key", key, scopes=key.scopes)
    return key, secret or generated


def revoke_key(key: ApiKey, *, by: str) -> None:
    with change():
        ApiKey.objects.filter(pk=key.pk).delete()
        record(by, "revoked key", key)
