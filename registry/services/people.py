"""Changes to users and groups, which Django makes, and which go into the history like ours."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib.auth.models import Group, User
from django.db.models import Q

from registry.errors import Rejected
from registry.services.changes import change, record

_USER_FIELDS = ("username", "email", "is_active", "is_staff", "is_superuser", "password")


@contextmanager
def changing(subject: User | Group, *, by: str) -> Iterator[None]:
    """Save or delete the subject inside the block."""
    noun, name = subject._meta.verbose_name, str(subject)
    with change():
        before, had_administrator = _describe(subject), _has_administrator()
        yield
        if had_administrator and not _has_administrator():
            raise Rejected("That would leave nobody who can manage users.")
        after = _describe(subject)
        changed: dict[str, Any] = {
            field: {"before": before.get(field), "after": after[field]}
            for field in after
            if before.get(field) != after[field] and (before or after[field])
        }
        if changed.pop("password", None):
            changed["password"] = "set"
        if changed or not after:
            verb = "deleted" if not after else "changed" if before else "created"
            record(by, f"{verb} {noun}", str(subject) or name, **changed)


def _describe(subject: User | Group) -> dict[str, Any]:
    stored = type(subject).objects.filter(pk=subject.pk).first() if subject.pk else None
    if isinstance(stored, Group):
        return {"name": stored.name, "permissions": _names(stored.permissions, "codename")}
    if stored is None:
        return {}
    related = {
        "groups": _names(stored.groups, "name"),
        "permissions": _names(stored.user_permissions, "codename"),
    }
    return {field: getattr(stored, field) for field in _USER_FIELDS} | related


def _names(related: Any, column: str) -> list[str]:
    return sorted(related.values_list(column, flat=True))


def _has_administrator() -> bool:
    able = Q(groups__permissions__codename="change_user") | Q(
        user_permissions__codename="change_user"
    )
    return User.objects.filter(able | Q(is_superuser=True), is_active=True, is_staff=True).exists()
