"""Django's routes. Inference routes never get this far; see `server/application.py`."""

from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from registry.admin.dashboard import dashboard
from registry.admin.people import own_password

handler400 = "vinoteca.web.error_pages.bad_request"
handler403 = "vinoteca.web.error_pages.forbidden"
handler404 = "vinoteca.web.error_pages.not_found"
handler500 = "vinoteca.web.error_pages.server_error"

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", admin.site.admin_view(dashboard)),
    path("admin/password_change/", admin.site.admin_view(own_password)),
    path("admin/", admin.site.urls),
    path("api/", include("registry.api.urls")),
]
