"""Tells one address of events, signed as the Standard Webhooks specification says."""

import base64
import hmac
import json
import secrets
import time
import uuid
from datetime import timedelta

from django.db.models.functions import Now
from django.utils import timezone

from registry.errors import BadSetting
from registry.models import Webhook, WebhookEvent
from registry.services.changes import change, record

_TIMEOUT_SECONDS = 10
_RETRY_SECONDS = (15, 60, 600, 3600, 6 * 3600)  # The first outlasts an attempt.
_MAX_WAITING = 1000


def set_webhook(url: str, *, by: str) -> Webhook | None:
    """An empty address switches it off. A new address gets a new secret."""
    import httpx

    try:
        parts = httpx.URL(url)
        valid = parts.scheme in ("http", "https") and parts.host and (parts.port or 0) < 65_536
    except (httpx.InvalidURL, ValueError):
        valid = False
    if url and not (valid and len(url) <= 2000 and " " not in url):
        raise BadSetting("url", "Give an address that begins with https:// or http://.")
    with change():
        if url == (((old := Webhook.objects.first()) and old.url) or ""):
            return old
        Webhook.objects.all().delete()
        WebhookEvent.objects.all().delete()
        # The rest of such an address is often a secret.
        record(by, "changed", "the webhook", host=parts.host if url else None)
        secret = f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}"
        return Webhook.objects.create(url=url, secret=secret) if url else None


def announce(event: str, model: str, version: int, text: str, **details: object) -> None:
    """A worker delivers the event once the current transaction has committed."""
    if Webhook.objects.exists() and WebhookEvent.objects.count() < _MAX_WAITING:
        data = {"model": model, "version": version, **details}
        body = {"type": event, "timestamp": timezone.now().isoformat(), "text": text, "data": data}
        WebhookEvent.objects.create(uuid=uuid.uuid4(), body=json.dumps(body))


def deliver_due() -> None:
    for event in WebhookEvent.objects.filter(due_at__lte=Now())[:10]:
        row = WebhookEvent.objects.filter(pk=event.pk)
        pause = timedelta(seconds=_RETRY_SECONDS[min(event.attempts, len(_RETRY_SECONDS) - 1)])
        # Setting the next attempt's time first keeps other workers from sending it too.
        claim = row.filter(attempts=event.attempts)
        if not claim.update(attempts=event.attempts + 1, due_at=Now() + pause):
            continue
        if error := _post(webhook, event) if (webhook := Webhook.objects.first()) else "":
            error = f"{timezone.now():%Y-%m-%d %H:%M} UTC: {error}"
        Webhook.objects.update(last_error=error)
        if not error or event.attempts >= len(_RETRY_SECONDS):
            row.delete()


def _post(webhook: Webhook, event: WebhookEvent) -> str:
    """Returns why it failed, if it did. It follows no redirect, and reads no body."""
    import httpx

    name, now = f"msg_{event.uuid.hex}", str(int(time.time()))
    key = base64.b64decode(webhook.secret.removeprefix("whsec_"))
    signature = hmac.digest(key, f"{name}.{now}.{event.body}".encode(), "sha256")
    headers = {
        "content-type": "application/json",
        "webhook-id": name,
        "webhook-timestamp": now,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    try:
        with httpx.stream(
            "POST", webhook.url, content=event.body, headers=headers, timeout=_TIMEOUT_SECONDS
        ) as reply:
            return "" if reply.is_success else f"It answered {reply.status_code}."
    except (httpx.HTTPError, UnicodeError) as error:
        return f"It could not be reached: {error or type(error).__name__}"
