"""The request log."""

from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_view
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from registry.api.access import actor
from registry.api.collections import Collection, filtered_by, may_see_bodies, version_field
from registry.api.evaluations import EvaluationSerializer, TestSetSerializer
from registry.api.pagination import Pagination
from registry.api.serializers import RefusesUnknown
from registry.api.views import validated
from registry.contract import scopes
from registry.models import LoggedRequest
from registry.reports import bodies
from registry.services import evaluations, test_sets

_USE_BODIES = (scopes.CAN_MANAGE, "registry.view_bodies")
_PRIVATE = "Null unless you may see bodies."
_PAGE_BYTES = 8 << 20


class LoggedRequestSerializer(serializers.ModelSerializer):
    model = serializers.CharField(source="name")
    captured = serializers.BooleanField(source="captured_bytes")
    error = serializers.SerializerMethodField(help_text=_PRIVATE)
    request = serializers.SerializerMethodField(help_text=f"If it was captured. {_PRIVATE}")
    response = serializers.SerializerMethodField(help_text=f"If it was captured. {_PRIVATE}")

    class Meta:
        model = LoggedRequest
        fields = [
            *("id", "request_id", "at", "key", "model", "version", "route", "status"),
            *("latency_ms", "captured", "error", "request", "response"),
        ]

    def get_error(self, entry: LoggedRequest) -> str | None:
        return entry.error if may_see_bodies(self.context["request"]) else None

    @extend_schema_field(serializers.JSONField(allow_null=True))
    def get_request(self, entry: LoggedRequest) -> Any:
        return bodies.request_of(entry) if self._shows(entry) else None

    @extend_schema_field(serializers.JSONField(allow_null=True))
    def get_response(self, entry: LoggedRequest) -> Any:
        return bodies.response_of(entry) if self._shows(entry) else None

    def _shows(self, entry: LoggedRequest) -> bool:
        return bool(entry.captured_bytes) and may_see_bodies(self.context["request"])


class ReplaySerializer(RefusesUnknown):
    version = version_field()


class AddExampleSerializer(RefusesUnknown):
    test_set = serializers.CharField(help_text="Its name. A new one is created.")
    expected = serializers.JSONField(required=False, allow_null=True)


class _LimitedBytes(Pagination):
    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> Any:
        """A page ends early if its bodies are large."""
        page: list[LoggedRequest] = super().paginate_queryset(queryset, request, view) or []
        size = 0
        for count, entry in enumerate(page, 1):
            if (size := size + entry.captured_bytes) > _PAGE_BYTES:
                self.limit = count
                return page[:count]
        return page


@extend_schema(tags=["requests"])
class _LogView(Collection):
    queryset = LoggedRequest.objects.defer("stored_request", "stored_response")
    serializer_class = LoggedRequestSerializer
    needs = {"GET": (scopes.CAN_BROWSE, "registry.view_loggedrequest"), "POST": _USE_BODIES}
    model_path = "name"
    filters = {
        "request_id": ("request_id", serializers.CharField()),
        "version": ("version", version_field()),
        "status": ("status", serializers.IntegerField(min_value=100, max_value=599)),
        "failed": ("failed", serializers.BooleanField()),
    }


@extend_schema_view(get=filtered_by(request_id=str, version=int, status=int, failed=bool))
class RequestList(_LogView, generics.ListAPIView):
    """Recent inference requests, newest first."""

    pagination_class = _LimitedBytes


class RequestDetail(_LogView, generics.RetrieveAPIView):
    """One request."""


class Replay(_LogView):
    @extend_schema(request=ReplaySerializer, responses={202: EvaluationSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Queues an evaluation of the captured request, against the version that answered it."""
        entry, number = self.get_object(), validated(ReplaySerializer, request)["version"]
        made = evaluations.start_replay(entry, number, by=actor(request))
        return Response(EvaluationSerializer(made).data, status=202)


class AddExample(_LogView):
    @extend_schema(request=AddExampleSerializer, responses=TestSetSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Adds the captured request to a test set of its model."""
        entry, given = self.get_object(), validated(AddExampleSerializer, request)
        order = entry, given["test_set"], given.get("expected")
        return Response(TestSetSerializer(test_sets.add_request(*order, by=actor(request))).data)
