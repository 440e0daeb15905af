"""Traffic, the history, jobs, and the playground's token."""

from django.conf import settings
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from registry.api.access import actor, key_of, require
from registry.api.collections import Collection, filtered_by, version_field
from registry.api.serializers import JobSerializer, TrafficSerializer
from registry.api.views import ModelView, find_model
from registry.contract import scopes, tokens
from registry.models import AuditEntry, Job
from registry.reports import traffic
from registry.services import jobs


class PointSerializer(TrafficSerializer):
    at = serializers.IntegerField(help_text="The start of these ten seconds, in Unix time.")


class SeriesSerializer(serializers.Serializer):
    points = PointSerializer(many=True)


class EntrySerializer(serializers.ModelSerializer):
    class Meta:
        model = AuditEntry
        fields = ["id", "at", "by", "action", "subject", "details"]


class TokenSerializer(serializers.Serializer):
    token = serializers.CharField(help_text="Send it like an API key.")
    expires_in = serializers.IntegerField(help_text="Seconds.")


class Traffic(ModelView):
    serializer_class = SeriesSerializer

    @extend_schema(tags=["traffic"])
    def get(self, request: Request, name: str = "") -> Response:
        """The last hour's traffic, summed over replicas."""
        return Response({"points": traffic.series(name and find_model(name).name)})


@extend_schema(tags=["history"])
class History(generics.ListAPIView):
    """Who changed what, with before and after, newest first."""

    queryset = AuditEntry.objects.all()
    serializer_class = EntrySerializer

    def get_queryset(self) -> QuerySet[AuditEntry]:
        return AuditEntry.objects.visible_to(self.request.user)


@extend_schema(tags=["jobs"])
class _JobView(generics.GenericAPIView):
    queryset = Job.objects.select_related("version__model")
    serializer_class = JobSerializer
    model_path = "version__model__name"


@extend_schema_view(get=filtered_by(version=int))
class JobList(_JobView, Collection, generics.ListAPIView):
    """Background jobs, newest first."""

    needs = {}
    filters = {"version": ("version__number", version_field())}


class JobDetail(_JobView, generics.RetrieveAPIView):
    """One job, with its log."""


class Retry(_JobView):
    needs = {"POST": (scopes.CAN_PUBLISH, "registry.add_version")}

    @extend_schema(request=None, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Queues a new job in the place of one that failed or was stopped."""
        job = jobs.retry(self.get_object(), by=actor(request))
        return Response(JobSerializer(job).data, status=202)


class Stop(_JobView):
    needs = {"POST": (scopes.CAN_BROWSE, "registry.view_job")}  # `post` checks the job's type too.

    @extend_schema(request=None)
    def post(self, request: Request, pk: int) -> Response:
        """Ends a job that is queued or running. What is being served does not change."""
        job = self.get_object()
        require(request.user, key_of(request), job.type.stop_scopes, job.type.stop_permission)
        jobs.stop(job, by=actor(request))
        return Response(JobSerializer(job).data)


class Token(ModelView):
    serializer_class = TokenSerializer
    # A token issued to a key would escape that key's rate limit, and outlive its revocation.
    needs = {"POST": (scopes.LOGIN_ONLY, "registry.call_model")}

    @extend_schema(tags=["models"], request=None)
    def post(self, request: Request, name: str) -> Response:
        """A token that calls this one model for ten minutes. Needs a login, not an API key."""
        token = tokens.issue(settings.SECRET_KEY, find_model(name).name)
        return Response({"token": token, "expires_in": tokens.SECONDS})
