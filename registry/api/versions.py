"""Adds, finds, changes and deletes versions."""

from functools import partial
from pathlib import Path

from django.db.models import QuerySet
from django.http import Http404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from registry.api import deletions
from registry.api.access import actor, require_model
from registry.api.parsers import FormParser
from registry.api.version_serializers import (
    FoundSerializer,
    ProvenanceSerializer,
    PullSerializer,
    UploadedSerializer,
    UploadSerializer,
    VersionSerializer,
    number_field,
)
from registry.api.views import find_model, validated
from registry.contract import json_files, scopes
from registry.importers import Incoming
from registry.models import Version
from registry.models.version import VersionQuerySet
from registry.pipelines.definition import Definition
from registry.services import pipelines, pulls, versions
from registry.services.provenance import annotate

_SEARCH = [
    OpenApiParameter("q", str, description="Words in the notes, tags, licence, source and so on."),
    OpenApiParameter("tag", str, many=True, description="KEY=VALUE, or KEY for any value."),
]


def find_version(name: str, number: int) -> Version:
    for version in find_model(name).versions.all():
        if version.number == number:
            return version
    raise Http404(f"Model '{name}' has no version {number}.")


def _searched(rows: VersionQuerySet, request: Request) -> VersionQuerySet:
    query = request.query_params
    return rows.matching(query.get("q", "").split(), [tag for tag in query.getlist("tag") if tag])


@extend_schema(tags=["versions"], parameters=[OpenApiParameter("model", str), *_SEARCH])
class VersionSearch(generics.ListAPIView):
    """The versions of every model, newest first."""

    queryset = Version.objects.order_by("-pk").prefetch_related("model__versions")
    serializer_class = VersionSerializer
    model_path = "model__name"

    def get_queryset(self) -> QuerySet[Version]:
        rows = self.queryset.all()
        if name := self.request.query_params.get("model"):
            rows = rows.filter(model__name=name.replace("\0", " "))
        return _searched(rows, self.request)


@extend_schema(tags=["versions"])
@extend_schema_view(get=extend_schema(parameters=_SEARCH))
class VersionList(generics.ListAPIView):
    """A model's versions, newest first."""

    queryset = Version.objects.none()
    serializer_class = VersionSerializer
    parser_classes = [FormParser]
    needs = {"POST": (scopes.CAN_PUBLISH, "registry.add_version")}

    def get_queryset(self) -> QuerySet[Version]:
        return _searched(find_model(self.kwargs["name"]).versions.all(), self.request)

    @extend_schema(request=UploadSerializer, responses={202: UploadedSerializer})
    def post(self, request: Request, name: str) -> Response:
        """Adds a version, and the model too if it is new. A job then checks the version."""
        values = validated(UploadSerializer, request)
        parts = zip(values.pop("paths"), values.pop("files"), strict=True)
        files = [
            Incoming(path, Path(file.temporary_file_path()), disposable=True)
            for path, file in parts
        ]
        upload = versions.add_version(name=name, files=files, by=actor(request), **values)
        return Response(UploadedSerializer(upload).data, status=202)


class Pull(generics.GenericAPIView):
    queryset = Version.objects.none()
    serializer_class = PullSerializer
    needs = VersionList.needs
    model_path = "model__name"

    @extend_schema(tags=["versions"], responses={200: FoundSerializer, 202: UploadedSerializer})
    def post(self, request: Request) -> Response:
        """Adds a version from Hugging Face. A job fetches it, and converts it if need be."""
        values = validated(PullSerializer, request)
        require_model(request, values["name"])
        if values.pop("dry_run"):
            order = {
                key: values[key] for key in ("source", "name", "revision", "file", "weight_format")
            }
            return Response(FoundSerializer(pulls.find(**order)).data)
        # The command line runs its own pulls, so that they have its shell's HF_TOKEN.
        worker = getattr(request.auth, "worker", "")
        upload = pulls.pull_version(by=actor(request), worker=worker, **values)
        return Response(UploadedSerializer(upload).data, status=202)


@extend_schema(tags=["versions"])
@extend_schema_view(delete=deletions.takes_if_unused)
class VersionDetail(generics.RetrieveDestroyAPIView):
    """One version. Deleting it frees its files; only an upload that asks gets its number."""

    queryset = Version.objects.all()
    serializer_class = VersionSerializer
    needs = {"PATCH": VersionList.needs["POST"]}

    def get_object(self) -> Version:
        return find_version(**self.kwargs)

    @extend_schema(request=ProvenanceSerializer)
    def patch(self, request: Request, name: str, number: int) -> Response:
        """Changes notes, tags, metrics or the licence. A null tag or metric is removed."""
        version, given = self.get_object(), validated(ProvenanceSerializer, request)["provenance"]
        return Response(VersionSerializer(annotate(version, given, by=actor(request))).data)

    def perform_destroy(self, instance: Version) -> None:
        action = partial(versions.delete_version, instance, by=actor(self.request))
        name, number = instance.model.name, str(instance.number)
        deletions.delete(self.request, action, name, lambda each: each.choice == number)


class Pipeline(APIView):
    queryset = Version.objects.none()
    needs = {"PUT": (scopes.CAN_MANAGE, "registry.add_version")}

    @extend_schema(
        tags=["models"],
        parameters=[OpenApiParameter("version", int, description="By default, the next number.")],
        request=OpenApiTypes.OBJECT,
        responses=VersionSerializer,
    )
    def put(self, request: Request, name: str) -> Response:
        """Takes an entry of `pipeline_config_list`, and adds it as the pipeline's next version."""
        definition = json_files.convert(request.data, Definition, "The definition")
        for member, _ in definition.members:  # A key must not reach other models by a pipeline.
            require_model(request, member)
        try:
            number = number_field("").run_validation(request.query_params.get("version") or None)
        except serializers.ValidationError as error:
            raise serializers.ValidationError({"version": error.detail}) from None
        version = pipelines.save_pipeline(
            name=name, definition=definition, number=number, by=actor(request)
        )
        return Response(VersionSerializer(version).data)
