from django.contrib.admin.views.decorators import staff_member_required
from django.urls import path, re_path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView

from registry.api import machines, views
from registry.api.errors import no_such_route

app_name = "api"

_page = SpectacularSwaggerView.as_view(url_name="api:schema")

# A name may hold a slash, so the longer routes come first.
urlpatterns = [
    path("", staff_member_required(_page), name="page"),
    path("schema/", SpectacularAPIView.as_view(), name="schema"),
    path("models/", views.ModelList.as_view(), name="models"),
    path("models/<path:name>/versions/<int:number>/", views.VersionDetail.as_view()),
    path("models/<path:name>/versions/", views.VersionList.as_view(), name="versions"),
    path("models/<path:name>/reload/", views.Reload.as_view()),
    path("models/<path:name>/", views.ModelDetail.as_view()),
    path("pulls/", views.Pull.as_view()),
    path("jobs/", views.JobList.as_view()),
    path("jobs/<int:pk>/", views.JobDetail.as_view()),
    path("workers/", machines.WorkerList.as_view()),
    path("replicas/", machines.ReplicaList.as_view()),
    path("keys/", views.KeyList.as_view()),
    path("keys/<int:pk>/", views.KeyDetail.as_view()),
    re_path(r"^.+", no_such_route),
]
