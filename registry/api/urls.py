from django.contrib.admin.views.decorators import staff_member_required
from django.urls import path, re_path, register_converter
from django.urls.converters import StringConverter
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView

from registry.api import (
    activity,
    downloads,
    evaluations,
    machines,
    optimizations,
    people,
    releases,
    request_log,
    rollouts,
    tunings,
    versions,
    views,
)
from registry.api.errors import no_such_route
from registry.api.examples import GeneratorWithExamples
from registry.contract.names import PATTERN

app_name = "api"


class _ModelName(StringConverter):
    regex = PATTERN


register_converter(_ModelName, "model")

_page = SpectacularSwaggerView.as_view(
    url_name="api:schema", template_name="registry/api_page.html"
)

# A name may hold a slash, so the longer routes come first.
urlpatterns = [
    path("", staff_member_required(_page), name="page"),
    path(
        "schema/", SpectacularAPIView.as_view(generator_class=GeneratorWithExamples), name="schema"
    ),
    path("models/", views.ModelList.as_view(), name="models"),
    path(
        "models/<model:name>/versions/<int:number>/files/",
        downloads.VersionArchive.as_view(),
        name="archive",
    ),
    path(
        "models/<model:name>/versions/<int:number>/files/<path:file>",
        downloads.VersionFile.as_view(),
        name="file",
    ),
    path("models/<model:name>/aliases/<str:alias>/", releases.AliasDetail.as_view()),
    path("models/<path:name>/versions/<int:number>/", versions.VersionDetail.as_view()),
    path("models/<path:name>/versions/", versions.VersionList.as_view(), name="versions"),
    path("models/<path:name>/reload/", views.Reload.as_view()),
    path("models/<path:name>/rollback/", releases.Rollback.as_view()),
    path("models/<path:name>/releases/", releases.ReleaseList.as_view()),
    path("models/<path:name>/comparison/", releases.Comparison.as_view()),
    path("models/<path:name>/traffic/", activity.Traffic.as_view()),
    path("models/<path:name>/token/", activity.Token.as_view()),
    path("models/<path:name>/", views.ModelDetail.as_view()),
    path("pipelines/<path:name>/", versions.Pipeline.as_view()),
    path("versions/", versions.VersionSearch.as_view()),
    path("pulls/", versions.Pull.as_view()),
    path("tunings/", tunings.TuningList.as_view()),
    path("tunings/<int:id>/", tunings.TuningDetail.as_view()),
    path("tunings/<int:id>/apply/", tunings.Apply.as_view()),
    path("tunings/<int:id>/stop/", tunings.Stop.as_view()),
    path("test-sets/", evaluations.TestSetList.as_view()),
    path("test-sets/<int:pk>/", evaluations.TestSetDetail.as_view()),
    path("test-sets/<int:pk>/file/", downloads.TestSetFile.as_view(), name="test_set_file"),
    path("evaluations/", evaluations.EvaluationList.as_view()),
    path("evaluations/<int:id>/", evaluations.EvaluationDetail.as_view()),
    path("evaluations/<int:id>/stop/", evaluations.StopEvaluation.as_view()),
    path("optimizations/", optimizations.OptimizationList.as_view()),
    path("optimizations/<int:id>/", optimizations.OptimizationDetail.as_view()),
    path("requests/", request_log.RequestList.as_view()),
    path("requests/<int:pk>/", request_log.RequestDetail.as_view()),
    path("requests/<int:pk>/replay/", request_log.Replay.as_view()),
    path("requests/<int:pk>/keep/", request_log.AddExample.as_view()),
    path("shadows/", rollouts.ShadowList.as_view()),
    path("shadows/<int:pk>/", rollouts.ShadowDetail.as_view()),
    path("shadows/<int:pk>/stop/", rollouts.StopShadow.as_view()),
    path("rollouts/", rollouts.RolloutList.as_view()),
    path("rollouts/<int:pk>/", rollouts.RolloutDetail.as_view()),
    path("rollouts/<int:pk>/stop/", rollouts.StopRollout.as_view()),
    path("webhook/", rollouts.WebhookDetail.as_view()),
    path("jobs/", activity.JobList.as_view()),
    path("jobs/<int:pk>/", activity.JobDetail.as_view()),
    path("jobs/<int:pk>/retry/", activity.Retry.as_view()),
    path("jobs/<int:pk>/stop/", activity.Stop.as_view()),
    path("traffic/", activity.Traffic.as_view()),
    path("history/", activity.History.as_view()),
    path("users/", people.UserList.as_view()),
    path("users/<int:pk>/", people.UserDetail.as_view()),
    path("workers/", machines.WorkerList.as_view()),
    path("replicas/", machines.ReplicaList.as_view()),
    path("revision/", machines.RevisionDetail.as_view()),
    path("keys/", views.KeyList.as_view()),
    path("keys/<int:pk>/", views.KeyDetail.as_view()),
    re_path(r"^.+", no_such_route),
]
