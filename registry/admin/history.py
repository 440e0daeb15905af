import json

from django.contrib import admin
from django.utils.html import format_html
from django.utils.text import Truncator

from registry.admin.base import ReadOnlyAdmin
from registry.models import AuditEntry


@admin.register(AuditEntry)
class HistoryAdmin(ReadOnlyAdmin):
    list_display = ["at", "by", "action", "subject", "summary"]
    list_filter = ["action"]
    search_fields = ["subject", "by"]

    @admin.display(description="Details")
    def summary(self, entry: AuditEntry) -> str:
        parts = (f"{name}: {json.dumps(value)}" for name, value in entry.details.items())
        return format_html(
            '<span class="vino-wrap">{}</span>', Truncator("; ".join(parts)).chars(100)
        )
