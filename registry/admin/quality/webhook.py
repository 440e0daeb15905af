from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern

from registry.admin.base import ReadOnlyAdmin, add_refusal, page, who
from registry.admin.quality.forms import WebhookForm
from registry.errors import Rejected
from registry.models import Webhook
from registry.services.webhooks import set_webhook


@admin.register(Webhook)
class WebhookAdmin(ReadOnlyAdmin):
    def get_urls(self) -> list[URLPattern]:
        return [url for url in super().get_urls() if url.name == "registry_webhook_changelist"]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        posted = request.method == "POST"
        if not request.user.has_perm(f"registry.{'change' if posted else 'view'}_webhook"):
            raise PermissionDenied
        webhook = Webhook.objects.first()
        form = WebhookForm(
            request.POST if "url" in request.POST else None,
            initial={"url": webhook and webhook.url},
        )
        if form.is_valid():
            try:
                saved = set_webhook(form.cleaned_data["url"], by=who(request))
                messages.success(
                    request, "The webhook is saved." if saved else "There is no webhook."
                )
                return redirect(request.path)
            except Rejected as error:
                add_refusal(form, error)
        context = {"form": form, "webhook": webhook}
        return page(request, "admin/registry/quality/webhook.html", "Webhook", context)
