"""Aliases, rollback, what was live when, and two versions side by side."""

from functools import partial

from django.db.models import QuerySet
from django.http import Http404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from registry.api import deletions
from registry.api.access import actor
from registry.api.evaluations import FiguresSerializer
from registry.api.serializers import RefusesUnknown, TrafficSerializer
from registry.api.version_serializers import VersionSerializer
from registry.api.views import ModelView, find_model, validated
from registry.contract import scopes
from registry.contract.releases import DEFAULT
from registry.models import Model, Release
from registry.reports import comparison
from registry.services import releases

_CHANGE = (scopes.CAN_MANAGE, "registry.change_model")


class AliasSerializer(RefusesUnknown):
    alias = serializers.CharField(read_only=True)
    versions = serializers.JSONField(help_text='Each version\'s weight, as in {"1": 90, "2": 10}.')
    reason = serializers.CharField(
        write_only=True,
        default="",
        allow_blank=True,
        max_length=1000,
        help_text="For the history. It is needed to give traffic to a version that is held.",
    )


class ReleaseSerializer(serializers.ModelSerializer):
    class Meta:
        model = Release
        fields = ["versions", "at", "by"]


class SideSerializer(serializers.Serializer):
    version = VersionSerializer()
    traffic = TrafficSerializer(help_text="Over the last hour.")
    evaluation = FiguresSerializer(allow_null=True, help_text="Its latest.")


class ComparedSerializer(serializers.Serializer):
    name = serializers.CharField(help_text="source, license, notes, `metric KEY` or `tag KEY`.")
    first = serializers.JSONField(allow_null=True)
    second = serializers.JSONField(allow_null=True)
    change = serializers.FloatField(allow_null=True, help_text="Of a metric that both have.")


class ComparisonSerializer(serializers.Serializer):
    sides = SideSerializer(many=True)
    provenance = ComparedSerializer(many=True)
    breaks = serializers.ListField(
        child=serializers.CharField(),
        help_text="What the second version would break for clients of the first.",
    )


def _alias(model: Model, alias: str) -> Response:
    if alias not in model.aliases:
        raise Http404(f"Model '{model}' has no alias '{alias[:100]}'.")
    return Response({"alias": alias, "versions": model.aliases[alias]})


@extend_schema(tags=["releases"])
class AliasDetail(ModelView):
    """A name for one version or a weighted split. Requests that name no version use `default`."""

    serializer_class = AliasSerializer
    needs = {"PUT": _CHANGE, "DELETE": _CHANGE}

    def get(self, request: Request, name: str, alias: str) -> Response:
        return _alias(self.get_object(), alias)

    def put(self, request: Request, name: str, alias: str) -> Response:
        given = validated(AliasSerializer, request)
        model = self.get_object()
        return _alias(releases.set_alias(model, alias, by=actor(request), **given), alias)

    @deletions.takes_if_unused
    def delete(self, request: Request, name: str, alias: str) -> Response:
        _alias(model := self.get_object(), alias)
        action = partial(releases.delete_alias, model, alias, by=actor(request))
        deletions.delete(request, action, name, lambda each: each.choice == alias != DEFAULT)
        return Response(status=204)


class Rollback(ModelView):
    serializer_class = AliasSerializer
    needs = {"POST": _CHANGE}

    @extend_schema(tags=["releases"], request=None)
    def post(self, request: Request, name: str) -> Response:
        """Restores the previous `default`, or else pins the previous ready version."""
        return _alias(releases.roll_back(find_model(name), by=actor(request)), DEFAULT)


@extend_schema(tags=["releases"])
class ReleaseList(generics.ListAPIView):
    """What was live when, newest first. It is kept after deletion, until the name is reused."""

    queryset = Release.objects.none()
    serializer_class = ReleaseSerializer

    def get_queryset(self) -> QuerySet[Release]:
        name = self.kwargs["name"]
        try:
            return find_model(name).releases.all()
        except Http404:
            if (kept := Release.objects.filter(name=name)).exists():
                return kept
            raise


class Comparison(ModelView):
    serializer_class = ComparisonSerializer

    @extend_schema(
        tags=["releases"],
        parameters=[OpenApiParameter("version", int, many=True, description="Give it twice.")],
    )
    def get(self, request: Request, name: str) -> Response:
        """Two versions side by side. By default, the newest and the live or previous one."""
        found = comparison.compare(find_model(name), request.query_params.getlist("version"))
        return Response(ComparisonSerializer(found).data)
