"""Shadows, rollouts, and the webhook that tells of their ends."""

from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_view
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from registry.api.access import actor
from registry.api.collections import Collection, filtered_by, may_see_bodies, version_field
from registry.api.serializers import RefusesUnknown
from registry.api.views import validated
from registry.contract import scopes
from registry.contract.rollouts import Options
from registry.models import Rollout, Shadow, Webhook
from registry.services import rollouts, webhooks

_USUAL = Options()


class NewShadowSerializer(RefusesUnknown):
    model = serializers.CharField()
    version = version_field()
    percent = serializers.FloatField(default=100, help_text="The share of live requests to copy.")


class ShadowSerializer(serializers.ModelSerializer):
    model = serializers.CharField(source="model.name")
    state = serializers.CharField(help_text="running or stopped.")
    agreement = serializers.FloatField(allow_null=True)
    failed = serializers.IntegerField(source="errors", help_text="They agree in nothing.")
    last_error = serializers.SerializerMethodField(help_text="Null unless you may see bodies.")

    class Meta:
        model = Shadow
        fields = [
            *("id", "model", "version", "percent", "state", "compared", "agreement", "method"),
            *("changed", "near_ties", "failed", "skipped", "last_error"),
            *("created_at", "created_by", "finished_at"),
        ]

    def get_last_error(self, shadow: Shadow) -> str | None:
        return shadow.last_error if may_see_bodies(self.context["request"]) else None


class NewRolloutSerializer(RefusesUnknown):
    model = serializers.CharField()
    version = version_field()
    steps = serializers.ListField(
        child=serializers.FloatField(), default=list(_USUAL.steps), help_text="Percentages."
    )
    step_seconds = serializers.FloatField(default=_USUAL.step_seconds)
    min_requests = serializers.IntegerField(default=_USUAL.min_requests, help_text="In each step.")
    max_error_rate = serializers.FloatField(
        default=_USUAL.max_error_rate, help_text="Above the live version's."
    )
    max_p95_ratio = serializers.FloatField(default=_USUAL.max_p95_ratio)
    min_agreement = serializers.FloatField(default=_USUAL.min_agreement)


class CountsSerializer(serializers.Serializer):
    requests = serializers.IntegerField()
    error_rate = serializers.FloatField()
    p95_ms = serializers.FloatField(allow_null=True)


class StepSerializer(serializers.Serializer):
    percent = serializers.FloatField(help_text="0 for the shadow.")
    own = CountsSerializer()
    live = CountsSerializer()


class RolloutSerializer(serializers.ModelSerializer):
    model = serializers.CharField(source="model.name")
    percent = serializers.SerializerMethodField(help_text="The share of its latest step.")
    agreement = serializers.FloatField(source="shadow.agreement", allow_null=True)
    compared = serializers.IntegerField(source="shadow.compared")
    figures = StepSerializer(source="steps", many=True, help_text="Of the steps that have begun.")
    steps = serializers.ListField(source="options.steps", child=serializers.FloatField())
    step_seconds = serializers.FloatField(source="options.step_seconds")
    min_requests = serializers.IntegerField(source="options.min_requests")
    max_error_rate = serializers.FloatField(source="options.max_error_rate")
    max_p95_ratio = serializers.FloatField(source="options.max_p95_ratio")
    min_agreement = serializers.FloatField(source="options.min_agreement")

    class Meta:
        model = Rollout
        fields = [
            *("id", "model", "version", "state", "reason", "percent", "shadow", "agreement"),
            *("compared", "figures", *Options.__struct_fields__),
            *("created_at", "created_by", "finished_at"),
        ]

    @extend_schema_field(float)
    def get_percent(self, rollout: Rollout) -> float:
        return rollout.steps[-1].percent


class WebhookSerializer(RefusesUnknown):
    url = serializers.CharField(allow_blank=True, help_text="Empty switches it off.")
    secret = serializers.CharField(read_only=True, default="")
    last_error = serializers.CharField(read_only=True, default="")


@extend_schema(tags=["releases"])
class _ShadowView(Collection):
    queryset = Shadow.objects.select_related("model")
    serializer_class = ShadowSerializer


@extend_schema_view(get=filtered_by())
class ShadowList(_ShadowView, generics.ListAPIView):
    """Shadows, newest first."""

    @extend_schema(request=NewShadowSerializer, responses={201: ShadowSerializer})
    def post(self, request: Request) -> Response:
        """Sends the version copies of live requests. It replaces the model's current shadow."""
        model, given = self.order(NewShadowSerializer)
        made = rollouts.start_shadow(model, given["version"], given["percent"], by=actor(request))
        return Response(self.get_serializer(made).data, status=201)


class ShadowDetail(_ShadowView, generics.RetrieveAPIView):
    """One shadow."""


class StopShadow(_ShadowView):
    @extend_schema(request=None)
    def post(self, request: Request, pk: int) -> Response:
        stopped = rollouts.stop_shadow(self.get_object(), by=actor(request))
        return Response(self.get_serializer(stopped).data)


@extend_schema(tags=["releases"])
class _RolloutView(Collection):
    queryset = Rollout.objects.select_related("model", "shadow")
    serializer_class = RolloutSerializer


@extend_schema_view(get=filtered_by())
class RolloutList(_RolloutView, generics.ListAPIView):
    """Rollouts, newest first."""

    @extend_schema(request=NewRolloutSerializer, responses={201: RolloutSerializer})
    def post(self, request: Request) -> Response:
        """Shadows the version, and then gives it traffic step by step, or rolls back."""
        model, given = self.order(NewRolloutSerializer)
        made = rollouts.start_rollout(model, given.pop("version"), by=actor(request), **given)
        return Response(RolloutSerializer(made).data, status=201)


class RolloutDetail(_RolloutView, generics.RetrieveAPIView):
    """One rollout."""


class StopRollout(_RolloutView):
    @extend_schema(request=None)
    def post(self, request: Request, pk: int) -> Response:
        """Gives all traffic back to what was live before."""
        stopped = rollouts.stop_rollout(self.get_object(), by=actor(request))
        return Response(RolloutSerializer(stopped).data)


@extend_schema(tags=["releases"])
class WebhookDetail(generics.GenericAPIView):
    """Where held versions, rollouts' ends and crashes are announced. It needs a login."""

    queryset = Webhook.objects.all()
    serializer_class = WebhookSerializer
    needs: dict[str, Any] = {
        "GET": (scopes.LOGIN_ONLY, "registry.view_webhook"),
        "PUT": (scopes.LOGIN_ONLY, "registry.change_webhook"),
    }

    def get(self, request: Request) -> Response:
        return Response(WebhookSerializer(Webhook.objects.first() or Webhook()).data)

    def put(self, request: Request) -> Response:
        webhooks.set_webhook(validated(WebhookSerializer, request)["url"], by=actor(request))
        return self.get(request)
