from django.contrib import admin
from django.http import HttpRequest, HttpResponse

from registry.admin.base import board_context, page
from registry.admin.boards import Dashboard


def dashboard(request: HttpRequest) -> HttpResponse:
    if not request.user.has_perm(Dashboard.permission):
        return admin.site.index(request)
    return page(request, "admin/dashboard.html", "Dashboard", board_context(request, "dashboard"))
