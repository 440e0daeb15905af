"""The bodies of the management API."""

from functools import cached_property
from typing import Any

import msgspec
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from registry.contract import releases, scopes
from registry.contract.declarations import PER_CHANNEL
from registry.contract.specs import TensorSpec
from registry.importers import hub_links
from registry.importers.checkpoints import WEIGHT_FORMATS
from registry.models import ApiKey, Job, Model, Version
from registry.models.model import EDITABLE
from registry.reports import comparison, traffic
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
            "created_at",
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


class TensorSerializer(serializers.Serializer):
    name = serializers.CharField()
    datatype = serializers.CharField()
    shape = serializers.SerializerMethodField(
        help_text='Sizes, with -1 for any and "low:high" for a range; null if the rank is unknown.'
    )

    def get_shape(self, spec: TensorSpec) -> list[int | str] | None:
        return None if spec.shape is None else [size.describe() for size in spec.shape]


class SignatureSerializer(serializers.Serializer):
    inputs = TensorSerializer(many=True)
    outputs = TensorSerializer(many=True)


class VersionSerializer(WithFleet, serializers.ModelSerializer):
    model = serializers.CharField(source="model.name")
    version = serializers.IntegerField(source="number")
    status = serializers.CharField(
        default="",
        help_text="serving, standby, reloading, loading, checking, importing, failed, held, "
        "unloaded or no server.",
    )
    serving = serializers.BooleanField(default=False)
    detail = serializers.CharField(
        default="", help_text="Why it is not serving, or is serving with older settings."
    )
    progress = serializers.FloatField(
        default=None, allow_null=True, help_text="From 0 to 1, for the import step in `detail`."
    )
    devices = serializers.ListField(
        child=serializers.CharField(), default=list, help_text="The devices it runs on now."
    )
    memory = serializers.IntegerField(
        source="info.memory", default=0, help_text="The bytes that a loaded copy takes."
    )
    kind = serializers.CharField(source="info.kind", default="")
    context_length = serializers.IntegerField(
        source="info.context_length", default=None, allow_null=True
    )
    warning = serializers.CharField(source="info.warning", default="")
    task = serializers.CharField(
        source="info.task", default="", help_text="What a tensor model can also do."
    )
    runtime = serializers.CharField(
        source="info.runtime", default="", help_text="openvino or onnxruntime."
    )
    runtime_reason = serializers.CharField(
        source="info.runtime_reason", default="", help_text="Why it does not run on OpenVINO."
    )
    batchable = serializers.BooleanField(source="info.batchable", default=False)
    signature = SignatureSerializer(source="info.signature", allow_null=True)
    breaks = serializers.SerializerMethodField(
        help_text="What it would break for clients of the live version or, if it is live itself, "
        "for clients of the previous version."
    )
    settings = serializers.SerializerMethodField(help_text="The last settings that passed a check.")
    pipeline = serializers.SerializerMethodField(help_text="A pipeline's definition.")
    import_options = serializers.DictField(
        allow_null=True, help_text="The revision, file and weight_format that were asked for."
    )

    class Meta:
        model = Version
        fields = [
            *("model", "version", "state", "error", "status", "serving", "detail", "warning"),
            *("progress", "kind", "context_length", "signature", "batchable", "settings"),
            *("format", "entry", "files", "size", "checksum", "source", "revision"),
            *("import_options", "optimized_from", "task", "runtime", "runtime_reason"),
            *("breaks", "devices", "memory", "created_by", "created_at", "place", "pipeline"),
        ]

    @extend_schema_field(serializers.DictField(allow_null=True))
    def get_pipeline(self, version: Version) -> Any:
        return (version.stored_blueprint or {}).get("definition")

    def get_breaks(self, version: Version) -> list[str]:
        flag = comparison.flag(version)
        return flag.breaks if flag else []

    @extend_schema_field(serializers.DictField(allow_null=True))
    def get_settings(self, version: Version) -> Any:
        return msgspec.to_builtins(version.settings)

    def to_representation(self, instance: Version) -> dict[str, Any]:
        status = self.fleet.version_status(instance)
        actual = {"status": status.status, "serving": status.serving, "detail": status.detail}
        actual |= {"progress": status.progress, "devices": status.devices}
        return super().to_representation(instance) | actual


def _weight_format() -> serializers.ChoiceField:
    return serializers.ChoiceField(
        WEIGHT_FORMATS,
        default="",
        allow_blank=True,
        help_text="For converting safetensors. By default int8 for language models, else fp16.",
    )


@extend_schema_field({"type": "array", "items": {"type": "string"}, "example": []})
class Paths(serializers.ListField):
    """The OpenAPI page starts with no path, and then sends one empty field."""

    def to_internal_value(self, data: Any) -> Any:
        return [] if data == [""] else super().to_internal_value(data)


class UploadSerializer(RefusesUnknown):
    also_accepted = frozenset({"csrfmiddlewaretoken"})  # A login's form may carry its token here.

    files = serializers.ListField(
        child=serializers.FileField(allow_empty_file=True),
        allow_empty=False,
        help_text="The model's files, or a zip or tar of them.",
    )
    paths = Paths(
        child=serializers.CharField(trim_whitespace=False),
        required=False,
        help_text="A relative path for each file, in order, to keep subfolders.",
    )
    weight_format = _weight_format()

    def to_internal_value(self, data: Any) -> Any:
        if "files" not in data:  # More helpful than "no such field" for a part named `file`.
            message = "Send the model's files as multipart parts named 'files'."
            raise serializers.ValidationError({"files": [message]})
        return super().to_internal_value(data)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        attrs["paths"] = attrs.get("paths") or [file.name for file in attrs["files"]]
        if len(attrs["paths"]) != len(attrs["files"]):
            raise serializers.ValidationError({"paths": "Give one path for each file, or none."})
        return attrs


class PullSerializer(RefusesUnknown):
    source = serializers.CharField(  # type: ignore[assignment]
        help_text="The repository's id, as owner/name, or a link to its page or one of its files."
    )
    name = serializers.CharField(
        default="", allow_blank=True, help_text="The model's name. By default, the repository's id."
    )
    revision = serializers.CharField(
        default="", allow_blank=True, max_length=200, help_text="A branch, tag or commit."
    )
    file = serializers.CharField(
        default="", allow_blank=True, help_text="Which model file, if there are several."
    )
    weight_format = _weight_format()

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        """Fills in the default name, which the view must check against the key's models."""
        return attrs | {"name": attrs["name"] or hub_links.parse(attrs["source"]).repository}


class UploadedSerializer(serializers.Serializer):
    model = serializers.CharField(source="version.model.name")
    version = serializers.IntegerField(source="version.number")
    job = serializers.IntegerField(source="job.pk")
    created = serializers.BooleanField(help_text="False if these were the latest version's files.")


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
