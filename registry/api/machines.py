"""The replicas and workers that have reported in the last minutes."""

from typing import Any

from django.db.models import Min
from drf_spectacular.utils import extend_schema, extend_schema_field
from msgspec.structs import asdict
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from registry.contract import scopes
from registry.models import Replica, Revision, Version, Worker


class WorkerSerializer(serializers.Serializer):
    name = serializers.CharField()
    status = serializers.CharField(help_text="live, stopped or lost.")
    devices = serializers.DictField(
        child=serializers.CharField(), help_text="Each device, and its maker's name for it."
    )
    seen_at = serializers.DateTimeField(help_text="Its last heartbeat.")


class ServableSerializer(serializers.Serializer):
    model = serializers.CharField()
    version = serializers.IntegerField()
    state = serializers.CharField(
        help_text="serving, standby, failed, or crowded (its old copy has to be unloaded first)."
    )
    error = serializers.CharField()
    device = serializers.CharField(help_text="The device that it runs on.")
    memory = serializers.IntegerField()
    load_seconds = serializers.FloatField()
    from_cache = serializers.BooleanField(help_text="Always false for a language model.")
    isolation = serializers.CharField(
        help_text="Its process: none (the server's), shared or own. Empty for a language model or "
        "a pipeline."
    )
    isolation_reason = serializers.CharField()
    faults = serializers.DictField(
        source="faults.counts",
        child=serializers.IntegerField(),
        help_text="How often its model process has ended, by cause: crash, timeout or memory.",
    )


class ReplicaSerializer(WorkerSerializer):
    memory_budget = serializers.IntegerField()
    memory_used = serializers.IntegerField()
    loop_load = serializers.FloatField(help_text="The share of one core that its event loop takes.")
    revision = serializers.IntegerField(
        help_text="The registry's revision that it follows. Each change makes a new one."
    )
    revision_lag = serializers.SerializerMethodField(help_text="The changes that it has not read.")
    servables = serializers.SerializerMethodField()

    def get_revision_lag(self, replica: Replica) -> int:
        return max(0, Revision.current() - replica.revision)

    @extend_schema_field(ServableSerializer(many=True))
    def get_servables(self, replica: Replica) -> Any:
        rows = Version.objects.values_list("pk", "model__name", "number")
        known = {pk: {"model": name, "version": number} for pk, name, number in rows}
        found = [known[r.version_id] | asdict(r) for r in replica.reports if r.version_id in known]
        return ServableSerializer(found, many=True).data


@extend_schema(tags=["machines"])
class WorkerList(generics.ListAPIView):
    """Workers and their devices."""

    queryset = Worker.objects.recent().with_silence()
    serializer_class = WorkerSerializer


@extend_schema(tags=["machines"])
class ReplicaList(generics.ListAPIView):
    """Serving processes, and the versions that each has loaded."""

    queryset = Replica.objects.recent().with_silence()
    serializer_class = ReplicaSerializer


class RevisionSerializer(serializers.Serializer):
    latest = serializers.IntegerField(help_text="Each change makes a new revision.")
    followed = serializers.IntegerField(
        allow_null=True, help_text="By the slowest live replica. Null if none is live."
    )


@extend_schema(tags=["machines"])
class RevisionDetail(generics.GenericAPIView):
    queryset = Replica.objects.none()
    serializer_class = RevisionSerializer
    needs = {"GET": (scopes.CAN_BROWSE, "registry.view_model")}
    model_path = None  # It names no model or machine, so a key that is limited may read it too.

    def get(self, request: Request) -> Response:
        """How far the replicas have read the registry's changes."""
        followed = Replica.objects.live().aggregate(followed=Min("revision"))
        return Response({"latest": Revision.current(), **followed})
