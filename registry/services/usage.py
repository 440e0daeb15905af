"""What replicas have counted. It is no change of configuration, so it leaves the revision alone."""

from collections.abc import Mapping

from django.db import transaction
from django.db.models import F
from django.db.models.functions import Now

from registry.models import ApiKey, Traffic
from registry.models.traffic import KEPT_SECONDS


def store_usage(rows: list[Traffic], keys: Mapping[int, tuple[int, int]], now: int) -> None:
    """`keys` has each key's new requests and tokens."""
    with transaction.atomic():
        Traffic.objects.bulk_create(rows)
        for key, (requests, tokens) in sorted(keys.items()):  # In one order, against deadlocks.
            ApiKey.objects.filter(pk=key).update(
                requests=F("requests") + requests, tokens=F("tokens") + tokens, last_used_at=Now()
            )
        Traffic.objects.filter(at__lt=now - KEPT_SECONDS).delete()
