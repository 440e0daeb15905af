from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.template.loader import render_to_string

from registry.admin.base import ReadOnlyAdmin
from registry.admin.history_details import Row, rows
from registry.models import AuditEntry, Release

_LISTED_ROWS = 12


@admin.register(AuditEntry)
class HistoryAdmin(ReadOnlyAdmin):
    list_display = ["at", "by", "action", "subject", "summary"]
    list_filter = ["at", "action"]
    date_hierarchy = "at"
    search_fields = ["subject", "by"]
    fields = ["at", "by", "action", "subject", "changes"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[AuditEntry]:
        return AuditEntry.objects.visible_to(request.user)

    @admin.display(description="Details")
    def summary(self, entry: AuditEntry) -> str:
        shown = rows(entry.details, width=60)
        if (more := len(shown) - _LISTED_ROWS) > 1:  # An upload may bring hundreds of metrics.
            shown[_LISTED_ROWS:] = [Row("and", None, f"{more} more")]
        return render_to_string("registry/changes.html", {"rows": shown})

    def changes(self, entry: AuditEntry) -> str:
        return render_to_string("registry/changes.html", {"rows": rows(entry.details)})


@admin.register(Release)
class ReleasesAdmin(ReadOnlyAdmin):
    list_display = ["at", "model_name", "live", "by"]
    list_display_links = None
    search_fields = ["name", "by"]
    date_hierarchy = "at"
    fields = ["at", "model_name", "live", "by"]

    @admin.display(description="Model", ordering="name")
    def model_name(self, release: Release) -> str:
        if not release.model_id:
            return f"{release.name} (deleted)"
        return str(release.name or release.model)

    def live(self, release: Release) -> str:
        return str(release)
