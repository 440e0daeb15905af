"""Optimizations, which make faster versions."""

from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from registry.api.access import actor
from registry.api.collections import Collection, filtered_by, version_field
from registry.api.serializers import RefusesUnknown, WithJobSerializer
from registry.contract.optimizations import Limits
from registry.models import Optimization
from registry.services.optimizations import start_optimization


class OptimizeSerializer(RefusesUnknown):
    model = serializers.CharField()
    version = version_field(required=False, help_text="By default, the live one.")
    test_set = serializers.CharField(
        default="", allow_blank=True, help_text="Its name. By default, the captured requests."
    )
    max_drop = serializers.FloatField(
        default=Limits().max_drop, help_text="The share of agreement, and of accuracy, to give up."
    )
    min_speedup = serializers.FloatField(default=Limits().min_speedup)


def _figure(source: str, field: Any = serializers.FloatField, **options: Any) -> Any:
    return field(source=source, default=None, allow_null=True, **options)


class AttemptSerializer(serializers.Serializer):
    description = serializers.CharField()
    size = serializers.IntegerField()
    agreement = _figure("result.agreement")
    accuracy = _figure("result.own.accuracy")
    original_accuracy = _figure("result.baseline.accuracy")
    method = serializers.CharField(source="result.method", help_text="How answers were compared.")
    speedup = serializers.FloatField(allow_null=True, help_text="Null if its answers do not hold.")
    error = serializers.CharField()


class OptimizationSerializer(WithJobSerializer):
    original = serializers.IntegerField(source="job.version.number")
    test_set = serializers.CharField()
    max_drop = serializers.FloatField()
    min_speedup = serializers.FloatField()
    summary = serializers.CharField()
    version = serializers.IntegerField(
        allow_null=True, help_text="Null if it added none, or if its number was reused."
    )
    speedup = _figure("winner.speedup")
    agreement = _figure("winner.result.agreement")
    size = _figure("winner.size", serializers.IntegerField)
    original_size = _figure("findings.size", serializers.IntegerField)
    calibrated = _figure("findings.calibrated", serializers.IntegerField, help_text="Examples.")
    judged = _figure("findings.judged", serializers.IntegerField, help_text="Other examples.")
    attempts = AttemptSerializer(source="findings.attempts", many=True, default=list)


@extend_schema(tags=["quality"])
class _OptimizationView(Collection):
    queryset = Optimization.objects.select_related("job__version__model")
    serializer_class = OptimizationSerializer
    # Not "pk": Django checks a number's range for an integer column, but not for a relation.
    lookup_field, lookup_url_kwarg = "job__id", "id"
    model_path = "job__version__model__name"


@extend_schema_view(get=filtered_by())
class OptimizationList(_OptimizationView, generics.ListAPIView):
    """Optimizations, newest first."""

    @extend_schema(request=OptimizeSerializer, responses={202: OptimizationSerializer})
    def post(self, request: Request) -> Response:
        """Queues a job that looks for a faster variant. It adds a version that is not live."""
        model, given = self.order(OptimizeSerializer)
        made = start_optimization(model, by=actor(request), **given)
        return Response(OptimizationSerializer(made).data, status=202)


class OptimizationDetail(_OptimizationView, generics.RetrieveAPIView):
    """One optimization, with each variant that it tried."""
