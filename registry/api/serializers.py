"""The bodies of the management API."""

from functools import cached_property
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from registry.contract import releases, scopes
from registry.contract.declarations import PER_CHANNEL
from registry.models import ApiKey, Job, Model, Version
from registry.models.model import EDITABLE
from registry.reports import traffic
from registry.reports.status import Fleet
from registry.reports.traffic import Summary


class RefusesUnknown(serializers.Serializer):
    """Refuses unknown fields, so that a misspelt setting is not taken for success."""

    also_accepted: frozenset[str] = frozenset()

    def to_internal_value(self, data: Any) -> Any:
        given = data.keys() if isinstance(data, dict) else set()
        if unknown := given - self.fields.keys() - self.also_accepted:
            known = ", ".join(name for name, field in self.fields.items() if not field.read_only)
            message = f"There is no such field. The fields are {known}."
            raise serializers.ValidationError({ascii(min(unknown))[1:-1][:100]: [message]})
        return super().to_internal_value(data)


@extend_schema_field(
    {"oneOf": [{"type": "string"}, {"type": "array", "items": {"type": "number"}}]}
)
class PerChannel(serializers.CharField):
    """A value for each channel. It is stored as text, and also accepted as a JSON list."""

    def to_internal_value(self, data: Any) -> str:
        return super().to_internal_value(str(data) if isinstance(data, list) else data)


class WithFleet:
    @cached_property
    def fleet(self) -> Fleet:
        """Reads the replicas' reports once, however many objects are serialized."""
        return Fleet()


class TrafficSerializer(serializers.Serializer):
    requests = serializers.IntegerField()
    errors = serializers.IntegerField()  # type: ignore[assignment]
    requests_per_second = serializers.FloatField()
    errors_per_second = serializers.FloatField()
    tokens_per_second = serializers.FloatField(help_text="Generated tokens only.")
    queue = serializers.IntegerField(help_text="The most requests that were seen waiting.")
    p50_ms = serializers.FloatField(allow_null=True)
    p95_ms = serializers.FloatField(allow_null=True)
    p99_ms = serializers.FloatField(allow_null=True)


def _main_version(model: Model) -> Version | None:
    live = model.plan().live
    return max(model.versions.all(), key=lambda v: (live.get(v.number, 0), v.number), default=None)


class ModelSerializer(WithFleet, RefusesUnknown, serializers.ModelSerializer):
    status = serializers.CharField(
        source="actual.status",
        read_only=True,
        help_text="serving, standby, reloading, loading, checking, importing, failed, disabled, "
        "held, no server or no versions.",
    )
    serving = serializers.ListField(
        source="actual.serving",
        child=serializers.IntegerField(),
        read_only=True,
        help_text="The versions that answer requests now.",
    )
    devices = serializers.ListField(
        source="actual.devices",
        child=serializers.CharField(),
        read_only=True,
        help_text="The devices that its loaded versions run on.",
    )
    error = serializers.CharField(
        source="actual.problem",
        read_only=True,
        help_text="Why the newest upload or the requested settings are not serving.",
    )
    live = serializers.SerializerMethodField(
        help_text="What answers a request that names no version."
    )
    rollback_to = serializers.SerializerMethodField(help_text="What a rollback would make live.")
    traffic = serializers.SerializerMethodField(help_text="Over the last minute.")
    version_kind = serializers.SerializerMethodField(help_text="Of the live, or newest, version.")
    size = serializers.SerializerMethodField(help_text="The bytes of that version's files.")
    updated_at = serializers.SerializerMethodField(help_text="When its last version was added.")

    class Meta:
        model = Model
        fields = [
            "name",
            "status",
            "serving",
            "devices",
            "error",
            "aliases",
            "live",
            "rollback_to",
            "traffic",
            "base_path",
            "file_fields",
            *EDITABLE,
            *("version_kind", "size", "last_version", "created_at", "updated_at"),
        ]
        extra_kwargs: dict[str, Any] = {
            "name": {"validators": []},  # The service checks it.
            "file_fields": {"help_text": "The settings that the config file decides, if any."},
            "batch_size": {"allow_null": True},
            **{name: {"trim_whitespace": False} for name, it in EDITABLE.items() if it.multiline},
        }

    def build_standard_field(self, field_name: str, model_field: Any) -> Any:
        kind, options = super().build_standard_field(field_name, model_field)
        per_channel = field_name in EDITABLE and EDITABLE[field_name].file_type == PER_CHANNEL
        return PerChannel if per_channel else kind, options

    @cached_property
    def recent(self) -> dict[str, Summary]:
        return traffic.recent([self.instance.name] if isinstance(self.instance, Model) else None)

    def get_live(self, model: Model) -> dict[str, int]:
        return releases.write(model.plan().live)

    def get_rollback_to(self, model: Model) -> dict[str, int]:
        return releases.write(model.plan().previous)

    @extend_schema_field(TrafficSerializer)
    def get_traffic(self, model: Model) -> dict[str, Any]:
        return self.recent[model.name]._asdict()

    def get_version_kind(self, model: Model) -> str:
        version = _main_version(model)
        return info.kind if version and (info := version.info) else ""

    def get_size(self, model: Model) -> int:
        return version.size if (version := _main_version(model)) else 0

    @extend_schema_field(serializers.DateTimeField)
    def get_updated_at(self, model: Model) -> str:
        latest = max((each.created_at for each in model.versions.all()), default=model.created_at)
        return serializers.DateTimeField().to_representation(latest)

    def validate_batch_size(self, size: str | None) -> str:
        return size or ""

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        stored = self.instance.aliases if self.instance else {}
        if self.initial_data.get("aliases", stored) != stored:
            raise serializers.ValidationError({"aliases": "Set one with PUT aliases/{alias}/."})
        folder = self.instance.base_path if self.instance else ""
        if self.initial_data.get("base_path") not in (None, folder):
            message = "Only a config file can name a folder."
            raise serializers.ValidationError({"base_path": message})
        return attrs

    def validate_name(self, name: str) -> str:
        if self.instance and name != self.instance.name:
            raise serializers.ValidationError("A model cannot be renamed, since clients call it.")
        return name

    def to_representation(self, instance: Any) -> dict[str, Any]:
        instance.actual = self.fleet.model_status(instance)
        return super().to_representation(instance)


class ReloadedSerializer(serializers.Serializer):
    jobs = serializers.ListField(child=serializers.IntegerField())


class JobSerializer(serializers.ModelSerializer):
    model = serializers.CharField(source="version.model.name")
    version = serializers.IntegerField(source="version.number")

    class Meta:
        model = Job
        fields = [
            *("id", "kind", "model", "version", "state", "step", "progress", "error", "log"),
            *("attempts", "worker", "created_by", "created_at", "started_at", "finished_at"),
        ]


class WithJobSerializer(serializers.Serializer):
    """What a tuning, an evaluation and an optimization show of their job."""

    id = serializers.IntegerField(source="pk", help_text="Also the id of its job.")
    model = serializers.CharField(source="job.version.model.name")
    version = serializers.IntegerField(source="job.version.number")
    state = serializers.ChoiceField(Job.State.choices, source="job.state")
    step = serializers.CharField(source="job.step")
    progress = serializers.FloatField(source="job.progress", allow_null=True)
    error = serializers.CharField(source="job.error")
    created_at = serializers.DateTimeField(source="job.created_at")


class KeySerializer(RefusesUnknown, serializers.ModelSerializer):
    scopes = serializers.ListField(child=serializers.ChoiceField(scopes.ALL), allow_empty=False)
    models = serializers.ListField(
        source="model_names",
        child=serializers.CharField(),
        required=False,
        max_length=1000,
        help_text="The only models that the key may use. Empty means all.",
    )

    class Meta:
        model = ApiKey
        fields = [
            *("id", "name", "scopes", "models", "requests_per_minute", "expires_at", "prefix"),
            *("requests", "tokens", "last_used_at", "created_by", "created_at"),
        ]


class NewKeySerializer(KeySerializer):
    key = serializers.CharField(read_only=True, default="", help_text="Shown only in this reply.")
    warning = serializers.CharField(
        read_only=True, default="", help_text="Names any of the key's models that do not exist."
    )

    class Meta(KeySerializer.Meta):
        fields = [*KeySerializer.Meta.fields, "key", "warning"]
