"""Starts a tuning, shows its trials, and applies its winner."""

from typing import Any

import msgspec
from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from registry.api.access import actor, require_model
from registry.api.serializers import RefusesUnknown, WithJobSerializer
from registry.api.views import find_model, validated
from registry.contract import scopes
from registry.models import Tuning
from registry.services import tunings
from registry.tuning.knobs import describe
from registry.tuning.records import GOALS, LATENCY, TOKENS
from registry.tuning.search import best_point


def _optional(field: type[serializers.Field], text: str) -> Any:
    return field(required=False, allow_null=True, help_text=text)


class TuneSerializer(RefusesUnknown):
    model = serializers.CharField()
    goal = serializers.ChoiceField(GOALS, default=LATENCY)
    p99_ms = _optional(serializers.FloatField, "The p99 limit for throughput. By default, none.")
    clients = _optional(
        serializers.IntegerField,
        "Concurrent clients. By default, 1 for latency and up to 64 for throughput.",
    )
    budget_seconds = _optional(serializers.IntegerField, "By default 180, or 600 for generation.")
    shape = _optional(serializers.JSONField, '"(1,3,224,224)", or such a text for each input.')
    tokens = _optional(serializers.IntegerField, f"Per text or prompt. By default, {TOKENS}.")


class OrderSerializer(serializers.Serializer):
    goal = serializers.ChoiceField(GOALS)
    p99_ms = serializers.FloatField(allow_null=True)
    clients = serializers.IntegerField()
    budget_seconds = serializers.IntegerField()
    shapes = serializers.DictField(child=serializers.ListField(child=serializers.IntegerField()))
    tokens = serializers.IntegerField()


class TrialPointSerializer(serializers.Serializer):
    clients = serializers.IntegerField()
    requests_per_second = serializers.FloatField()
    p50_ms = serializers.FloatField()
    p99_ms = serializers.FloatField()


class TrialSerializer(serializers.Serializer):
    description = serializers.CharField()
    changes = serializers.DictField(help_text="The settings that differ from the baseline's.")
    recheck = serializers.BooleanField(help_text="A repeat, to confirm the best trial's lead.")
    points = TrialPointSerializer(many=True)
    best = TrialPointSerializer(allow_null=True, help_text="The point that ranks this trial.")
    error = serializers.CharField(help_text="Why it cannot win.")
    seconds = serializers.FloatField()


class TuningSerializer(WithJobSerializer):
    order = OrderSerializer()
    trials = serializers.SerializerMethodField()
    summary = serializers.CharField(source="verdict.summary", default="")
    winner = serializers.DictField(allow_null=True, help_text="The settings to change, if any.")
    applied = serializers.BooleanField(help_text="The model has the winner's settings.")
    stale = serializers.CharField(help_text="Why it no longer describes the model, if so.")
    for_config_file = serializers.DictField(help_text="Settings to put in the config file.")

    @extend_schema_field(TrialSerializer(many=True))
    def get_trials(self, tuning: Tuning) -> Any:
        rows = [
            msgspec.structs.asdict(trial)
            | {"description": describe(tuning.baseline, trial.changes)}
            | {"best": best_point(tuning.order, trial) if trial.points else None}
            for trial in tuning.trials
        ]
        return TrialSerializer(rows, many=True).data


@extend_schema(tags=["tuning"])
class _TuningView(generics.GenericAPIView):
    queryset = Tuning.objects.select_related("job__version__model").prefetch_related(
        "job__version__model__versions"
    )
    serializer_class = TuningSerializer
    # Not "pk": Django checks a number's range for an integer column, but not for a relation.
    lookup_field, lookup_url_kwarg = "job__id", "id"
    model_path = "job__version__model__name"
    needs = {
        "GET": (scopes.CAN_BROWSE, "registry.view_model"),
        "POST": (scopes.CAN_MANAGE, "registry.change_model"),
    }


class TuningList(_TuningView, generics.ListAPIView):
    def get_queryset(self) -> QuerySet[Tuning]:
        name, every = self.request.query_params.get("model"), self.queryset.all()
        return every.filter(**{self.model_path: name.replace("\0", " ")}) if name else every

    @extend_schema(parameters=[OpenApiParameter("model", str)])
    def get(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Tunings, newest first."""
        return self.list(request)

    @extend_schema(request=TuneSerializer, responses={202: TuningSerializer})
    def post(self, request: Request) -> Response:
        """Queues a job that tries other settings on a worker. The model does not change."""
        options = validated(TuneSerializer, request)
        require_model(request, name := options.pop("model"))
        tuning = tunings.start_tuning(find_model(name), by=actor(request), **options)
        return Response(TuningSerializer(tuning).data, status=202)


class TuningDetail(_TuningView, generics.RetrieveAPIView):
    """One tuning, with its trials so far."""


class Apply(_TuningView):
    @extend_schema(request=None)
    def post(self, request: Request, id: int) -> Response:
        """Gives the model the winner's settings, which are then checked and loaded as usual."""
        tuning = tunings.apply_tuning(self.get_object(), by=actor(request))
        return Response(TuningSerializer(tuning).data)


class Stop(_TuningView):
    @extend_schema(request=None)
    def post(self, request: Request, id: int) -> Response:
        """Ends a tuning that is queued or running, with no verdict."""
        tuning = tunings.stop_tuning(self.get_object(), by=actor(request))
        return Response(TuningSerializer(tuning).data)
