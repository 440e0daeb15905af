"""Stores heartbeats and usage counts. Neither is configuration, so the revision stays the same."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import F
from django.db.models.functions import Now

from registry.models import ApiKey, Replica, Traffic, Worker
from registry.models.traffic import KEPT_SECONDS

_FORGET_AFTER = timedelta(hours=1)

Table = type[Replica] | type[Worker]


def beat(table: Table, name: str, **state: Any) -> None:
    values = {"seen_at": Now(), "stopped": False, **state}
    if not table.objects.filter(name=name).update(**values):
        table.objects.filter(seen_at__lt=Now() - _FORGET_AFTER).delete()
        table.objects.create(name=name, **values)


def leave(table: Table, name: str) -> None:
    table.objects.filter(name=name).update(stopped=True, seen_at=Now())


def store_usage(rows: list[Traffic], keys: Mapping[int, tuple[int, int]], now: int) -> None:
    """`keys` maps each API key's id to its new requests and tokens."""
    with transaction.atomic():
        Traffic.objects.bulk_create(rows)
        for key, (requests, tokens) in sorted(keys.items()):  # A fixed order prevents deadlocks.
            ApiKey.objects.filter(pk=key).update(
                requests=F("requests") + requests, tokens=F("tokens") + tokens, last_used_at=Now()
            )
        Traffic.objects.filter(at__lt=now - KEPT_SECONDS).delete()
