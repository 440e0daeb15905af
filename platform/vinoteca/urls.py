"""Django's routes. Inference routes never get this far; see `application.py`."""

from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from registry.admin.dashboard import dashboard

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", admin.site.admin_view(dashboard)),
    path("admin/", admin.site.urls),
    path("api/", include("registry.api.urls")),
]
