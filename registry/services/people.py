"""Records in the history the changes that Django makes to users and groups."""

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
            field: {"before": before.get(field), "after": after.get(field)}
            for field in before | after
            if (before.get(field) or None) != (after.get(field) or None)
        }
        if changed.pop("password", None) and after:
            changed["password"] = "set"
        if changed:
            verb = "deleted" if not after else "changed" if before else "created"
            record(by, f"{verb} {noun}", str(subject) or name, **changed)


def save_password(user: User, *, by: str) -> None:
    """Saves the user's new password hash, and no other field."""
    with changing(user, by=by):
        user.save(update_fields=["password"])


def _describe(subject: User | Group) -> dict[str, Any]:
    table = Group if isinstance(subject, Group) else User  # A request's user is a lazy proxy.
    stored = table.objects.filter(pk=subject.pk).first() if subject.pk else None
    if isinstance(stored, Group):
        return {
            "name": stored.name,
            "permissions": _names(stored.permissions, "codename"),
            "members": _names(stored.user_set, "username"),
        }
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
    able = Q(is_superuser=True) | Q(groups__permissions__codename="change_user")
    able |= Q(user_permissions__codename="change_user")
    return User.objects.filter(able, is_active=True, is_staff=True).exists()
