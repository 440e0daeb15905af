"""Django's routes. Inference routes never get this far; see `application.py`."""

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import include, path
from django.views.generic import RedirectView


def home(request: HttpRequest) -> HttpResponse:
    if request.user.has_perm("registry.view_model"):
        return redirect("admin:registry_model_changelist")
    return admin.site.index(request)


urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", admin.site.admin_view(home)),
    path("admin/", admin.site.urls),
    path("api/", include("registry.api.urls")),
]
