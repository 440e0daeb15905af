"""One page for the replicas, the workers and their devices."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern

from registry.admin.base import ReadOnlyAdmin, board_context, page
from registry.models import Replica


@admin.register(Replica)
class MachinesAdmin(ReadOnlyAdmin):
    def get_urls(self) -> list[URLPattern]:
        return [url for url in super().get_urls() if url.name == "registry_replica_changelist"]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        context = board_context(request, "machines")
        return page(request, "admin/registry/replica/machines.html", "Machines", context)
