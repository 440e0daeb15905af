import json
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.template.loader import render_to_string

from registry.admin.base import ReadOnlyAdmin
from registry.models import AuditEntry, Release


@admin.register(AuditEntry)
class HistoryAdmin(ReadOnlyAdmin):
    list_display = ["at", "by", "action", "subject", "summary"]
    list_filter = ["action"]
    search_fields = ["subject", "by"]
    fields = ["at", "by", "action", "subject", "changes"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[AuditEntry]:
        return AuditEntry.objects.visible_to(request.user)

    @admin.display(description="Details")
    def summary(self, entry: AuditEntry) -> str:
        return self.changes(entry, characters=28)

    def changes(self, entry: AuditEntry, characters: int = 200_000) -> str:
        rows = [(name, *_sides(value)) for name, value in entry.details.items()]
        return render_to_string("registry/changes.html", {"rows": rows, "limit": characters})


@admin.register(Release)
class ReleasesAdmin(ReadOnlyAdmin):
    list_display = ["at", "model", "live", "by"]
    list_display_links = None
    list_select_related = ["model"]
    search_fields = ["model__name", "by"]
    date_hierarchy = "at"
    fields = ["at", "model", "live", "by"]

    def live(self, release: Release) -> str:
        return str(release)


def _sides(value: Any) -> tuple[str | None, str]:
    """What it was, if that is known, and what it became."""
    if isinstance(value, dict) and value.keys() == {"before", "after"}:
        return _text(value["before"]), _text(value["after"])
    return None, _text(value)


def _text(value: Any) -> str:
    if value in (None, "", [], {}):
        return "none"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
