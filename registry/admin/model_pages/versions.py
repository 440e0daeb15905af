from typing import Any

from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.contrib.auth.decorators import permission_required
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.urls import URLPattern, path
from django.utils.html import format_html

from registry.admin.base import ReadOnlyAdmin, badge
from registry.admin.model_pages import deletions
from registry.admin.model_pages.provenance import notes_page
from registry.contract.sizes import format_size
from registry.models import Version


@admin.register(Version)
class VersionsAdmin(ReadOnlyAdmin):
    list_display = [
        "__str__",
        "check_state",
        "format",
        "total_size",
        "about",
        "created_by",
        "created_at",
    ]
    list_filter = ["state", "format"]
    list_select_related = ["model"]
    search_fields = ["model__name"]  # This shows the box. `get_search_results` does the search.
    search_help_text = "Model, notes, KEY=VALUE, licence or checksum"
    ordering = ["-id"]
    actions = None
    fields = [
        *("model", "number", "check_state", "error", "note_text", "tag_list", "metric_list"),
        *("licence", "signature", "format", "file_list"),
        *("total_size", "checksum", "place", "source", "revision", "imported"),
        *("created_by", "created_at"),
    ]

    def get_urls(self) -> list[URLPattern]:
        checked = permission_required("registry.add_version", raise_exception=True)(notes_page)
        view = self.admin_site.admin_view(checked)
        return [path("<int:pk>/notes/", view, name="registry_version_notes"), *super().get_urls()]

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        return queryset.matching(search_term.split()), False

    def get_object(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if version := super().get_object(request, *args, **kwargs):
            version.downloadable = version.has_files and request.user.has_perm(
                "registry.change_model"
            )
        return version

    @admin.display(description="Notes and tags")
    def about(self, version: Version) -> str:
        return render_to_string("registry/version_summary.html", {"version": version})

    @admin.display(description="Notes")
    def note_text(self, version: Version) -> str:
        return format_html('<div class="vino-typed">{}</div>', version.notes or "-")

    @admin.display(description="Tags")
    def tag_list(self, version: Version) -> str:
        return render_to_string("registry/pairs.html", {"pairs": version.tags, "linked": True})

    @admin.display(description="Metrics")
    def metric_list(self, version: Version) -> str:
        return render_to_string("registry/pairs.html", {"pairs": version.metrics})

    def licence(self, version: Version) -> str:
        return version.license or "-"

    @admin.display(description="State", ordering="state")
    def check_state(self, version: Version) -> str:
        return badge(version.check_state)

    @admin.display(description="Size", ordering="size")
    def total_size(self, version: Version) -> str:
        return format_size(version.size)

    @admin.display(description="Files")
    def file_list(self, version: Version) -> str:
        return render_to_string("registry/version_files.html", {"version": version})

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
