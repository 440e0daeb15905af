from typing import Any

from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.html import format_html_join

from registry.admin.base import ReadOnlyAdmin, badge
from registry.admin.model_pages import deletions
from registry.contract.sizes import format_size
from registry.models import Version


@admin.register(Version)
class VersionsAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "check_state", "format", "total_size", "created_by", "created_at"]
    list_filter = ["state", "format"]
    list_select_related = ["model"]
    search_fields = ["model__name", "checksum"]
    ordering = ["-id"]
    actions = None
    fields = [
        *("model", "number", "check_state", "error", "signature", "format", "file_list"),
        *("total_size", "checksum", "place", "source", "revision", "imported"),
        *("created_by", "created_at"),
    ]

    @admin.display(description="State", ordering="state")
    def check_state(self, version: Version) -> str:
        return badge(version.check_state)

    @admin.display(description="Size", ordering="size")
    def total_size(self, version: Version) -> str:
        return format_size(version.size)

    @admin.display(description="Files")
    def file_list(self, version: Version) -> str:
        rows = ((name, format_size(size)) for name, size in version.files.items())
        return format_html_join("", "<div><code>{}</code> {}</div>", rows)

    def imported(self, version: Version) -> str:
        origin = render_to_string("registry/version_origin.html", {"version": version})
        return origin if origin.strip() else "-"

    def signature(self, version: Version) -> str:
        info = version.info
        return render_to_string("registry/signature.html", {"info": info}) if info else "-"

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        in_use = obj and obj.model.from_file and obj.state != Version.State.REMOVED
        return request.user.has_perm("registry.delete_version") and not in_use

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> Any:
        version = self.get_object(request, unquote(object_id))
        if version and self.has_delete_permission(request, version):
            return deletions.of_version(request, version)
        return super().delete_view(request, object_id, extra_context)  # Not found, or forbidden.
