"""The bodies that describe a version, and those that add or change one."""

from typing import Any

import msgspec
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from registry.api.serializers import RefusesUnknown, WithFleet
from registry.contract.provenance import Provenance
from registry.contract.specs import TensorSpec
from registry.importers import hub_links
from registry.importers.checkpoints import WEIGHT_FORMATS
from registry.models import Version
from registry.models.version import MAX_NUMBER
from registry.reports import comparison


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
    uploaded_checksum = serializers.CharField(
        help_text="Of the files before any conversion. Empty unless they were uploaded."
    )
    tags = serializers.DictField(child=serializers.CharField())
    metrics = serializers.DictField(child=serializers.FloatField())

    class Meta:
        model = Version
        fields = [
            *("model", "version", "state", "error", "status", "serving", "detail", "warning"),
            *("progress", "kind", "context_length", "signature", "batchable", "settings"),
            *("format", "entry", "files", "size", "checksum", "source", "revision"),
            *("import_options", "optimized_from", "task", "runtime", "runtime_reason"),
            *("breaks", "devices", "memory", "created_by", "created_at", "place", "pipeline"),
            *(
                "notes",
                "tags",
                "metrics",
                "license",
                "uploaded_checksum",
                "admission",
                "hold_reason",
            ),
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


def number_field(text: str) -> serializers.IntegerField:
    return serializers.IntegerField(
        min_value=1, max_value=MAX_NUMBER, default=None, allow_null=True, help_text=text
    )


class _Entries(serializers.JSONField):
    """An object, which a form sends as JSON text. `Provenance` checks what it holds."""

    def get_value(self, dictionary: Any) -> Any:
        if dictionary.get(self.field_name) == "":
            return serializers.empty
        return super().get_value(dictionary)


@extend_schema_field(
    {"type": "object", "additionalProperties": {"type": "string", "nullable": True}, "example": {}}
)
class _Tags(_Entries):
    default_error_messages = {"invalid": 'Send a JSON object, as in {{"git_sha": "4f2a9c1"}}.'}


@extend_schema_field(
    {"type": "object", "additionalProperties": {"type": "number", "nullable": True}, "example": {}}
)
class _Metrics(_Entries):
    default_error_messages = {"invalid": 'Send a JSON object, as in {{"accuracy": 0.93}}.'}


class ProvenanceSerializer(RefusesUnknown):
    """What is left out stays as it is. A tag or metric that is null is removed."""

    notes = serializers.CharField(required=False, allow_blank=True)
    tags = _Tags(required=False)
    metrics = _Metrics(required=False)
    license = serializers.CharField(required=False, allow_blank=True)

    def to_internal_value(self, data: Any) -> Any:
        values = super().to_internal_value(data)
        names = values.keys() & ProvenanceSerializer._declared_fields.keys()
        values["provenance"] = Provenance(**{name: values.pop(name) for name in names})
        return values


class _NewVersionSerializer(ProvenanceSerializer):
    version = number_field("Its number. By default, one more than any so far.")

    def to_internal_value(self, data: Any) -> Any:
        values = super().to_internal_value(data)
        values["number"] = values.pop("version")
        # An empty field of a form must not clear what a repeated version has.
        given = values["provenance"]
        given.notes, given.license = given.notes or None, given.license or None
        return values


class UploadSerializer(_NewVersionSerializer):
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
    checksum = serializers.CharField(
        default="", allow_blank=True, help_text="The upload is refused unless its files have it."
    )
    optimized_from = number_field("Marks it as optimized, so that it does not go live by itself.")
    source = serializers.CharField(  # type: ignore[assignment]
        default="",
        allow_blank=True,
        max_length=200,
        help_text="The hub repository that the files came from.",
    )
    revision = serializers.RegexField(
        r"^[\w./-]*\Z", default="", allow_blank=True, max_length=200, help_text="Its commit."
    )

    def validate_source(self, source: str) -> str:
        return source and hub_links.parse(source).repository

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


class PullSerializer(_NewVersionSerializer):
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
    dry_run = serializers.BooleanField(default=False, help_text="Ask the hub, but add nothing.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        """Fills in the default name, which the view must check against the key's models."""
        return attrs | {"name": attrs["name"] or hub_links.parse(attrs["source"]).repository}


class FoundSerializer(serializers.Serializer):
    model = serializers.CharField(source="name")
    revision = serializers.CharField(source="commit")
    license = serializers.CharField()


class UploadedSerializer(serializers.Serializer):
    model = serializers.CharField(source="version.model.name")
    version = serializers.IntegerField(source="version.number")
    job = serializers.IntegerField(source="job.pk")
    created = serializers.BooleanField(help_text="False if the version had these files already.")
