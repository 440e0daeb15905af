"""Traffic, the history, a job's retry, and the playground's token."""

from django.conf import settings
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from registry.api.access import actor
from registry.api.serializers import JobSerializer, TrafficSerializer
from registry.api.views import JobList, find_model
from registry.contract import scopes, tokens
from registry.models import AuditEntry, Model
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


class Traffic(generics.GenericAPIView):
    queryset = Model.objects.all()
    serializer_class = SeriesSerializer

    @extend_schema(tags=["traffic"])
    def get(self, request: Request, name: str = "") -> Response:
        """The last hour, added up over replicas."""
        return Response({"points": traffic.series(name and find_model(name).name)})


@extend_schema(tags=["history"])
class History(generics.ListAPIView):
    """Who changed what, with before and after, newest first."""

    queryset = AuditEntry.objects.all()
    serializer_class = EntrySerializer

    def get_queryset(self) -> QuerySet[AuditEntry]:
        return AuditEntry.objects.visible_to(self.request.user)


class Retry(generics.GenericAPIView):
    queryset = JobList.queryset
    serializer_class = JobSerializer
    model_path = JobList.model_path
    needs = {"POST": (scopes.CAN_PUBLISH, "registry.add_version")}

    @extend_schema(tags=["jobs"], request=None, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Queues a new job in the place of one that failed."""
        job = jobs.retry(self.get_object(), by=actor(request))
        return Response(JobSerializer(job).data, status=202)


class Token(generics.GenericAPIView):
    queryset = Model.objects.all()
    serializer_class = TokenSerializer
    # With a key, a token would shed that key's rate and outlive its revocation.
    needs = {"POST": (scopes.LOGIN_ONLY, "registry.call_model")}

    @extend_schema(tags=["models"], request=None)
    def post(self, request: Request, name: str) -> Response:
        """A token that calls this one model for ten minutes. It takes a login, never a key."""
        token = tokens.issue(settings.SECRET_KEY, find_model(name).name)
        return Response({"token": token, "expires_in": tokens.SECONDS})
