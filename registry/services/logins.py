"""Slows down repeated failed logins, on every replica alike."""

import hashlib
import math
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from registry.models import LoginAttempts

FREE_ATTEMPTS = 5
_LONGEST_SECONDS = 900
_FORGET_AFTER = timedelta(days=1)


def begin_attempt(username: str, address: str) -> int:
    """Returns the seconds to wait first, or 0. The attempt is counted before the password is
    checked, so that simultaneous guesses cannot avoid the delay."""
    now = timezone.now()
    with transaction.atomic():
        LoginAttempts.objects.filter(last_at__lt=now - _FORGET_AFTER).delete()
        attempts, _ = LoginAttempts.objects.select_for_update().get_or_create(
            digest=_digest(username, address), defaults={"last_at": now}
        )
        if (excess := attempts.count - FREE_ATTEMPTS) >= 0:
            pause = min(5 * 2 ** min(excess, 10), _LONGEST_SECONDS)
            if (left := pause - (now - attempts.last_at).total_seconds()) > 0:
                return math.ceil(left)
        attempts.count, attempts.last_at = attempts.count + 1, now
        attempts.save()
    return 0


def succeeded(username: str, address: str) -> None:
    LoginAttempts.objects.filter(digest=_digest(username, address)).delete()


def _digest(username: str, address: str) -> str:
    return hashlib.sha256(f"{address} {username}".encode(errors="replace")).hexdigest()
