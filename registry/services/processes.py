"""Heartbeats. They are no change of configuration, so they leave the revision alone."""

from datetime import timedelta
from typing import Any

from django.db.models.functions import Now

from registry.models import Replica, Worker

_FORGET_AFTER = timedelta(hours=1)

Kind = type[Replica] | type[Worker]


def beat(kind: Kind, name: str, **state: Any) -> None:
    values = {"seen_at": Now(), "stopped": False, **state}
    if not kind.objects.filter(name=name).update(**values):
        kind.objects.filter(seen_at__lt=Now() - _FORGET_AFTER).delete()
        kind.objects.create(name=name, **values)


def leave(kind: Kind, name: str) -> None:
    kind.objects.filter(name=name).update(stopped=True, seen_at=Now())
