from functools import partial
from pathlib import Path
from typing import Any

from django.db.models import QuerySet
from django.http import Http404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import generics
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer
from rest_framework.views import APIView

from registry.api import deletions, serializers
from registry.api.access import actor, require_model
from registry.api.parsers import FormParser
from registry.contract import json_files, scopes
from registry.importers import Incoming
from registry.models import ApiKey, Model, Version
from registry.pipelines.definition import Definition
from registry.services import keys, models, pipelines, pulls, versions


def find_model(name: str) -> Model:
    try:
        return Model.objects.prefetch_related("versions").get(name=name)
    except Model.DoesNotExist:
        raise Http404(f"There is no model named '{name}'.") from None


def validated(serializer: type[BaseSerializer], request: Request) -> Any:
    form = serializer(data=request.data)
    form.is_valid(raise_exception=True)
    return form.validated_data


class ModelView(generics.GenericAPIView):
    """A route under `models/<name>/`."""

    queryset = Model.objects.all()

    def get_object(self) -> Model:
        return find_model(self.kwargs["name"])


@extend_schema(tags=["models"])
class ModelList(generics.ListCreateAPIView):
    """Models and their settings. Create one first if its upload needs settings to compile."""

    queryset = Model.objects.prefetch_related("versions")
    serializer_class = serializers.ModelSerializer
    model_path = "name"

    def perform_create(self, serializer: BaseSerializer) -> None:
        values = serializer.validated_data
        require_model(self.request, values["name"])
        serializer.instance = models.create_model(by=actor(self.request), **values)


@extend_schema(tags=["models"])
@extend_schema_view(delete=deletions.takes_if_unused)
class ModelDetail(ModelView, generics.RetrieveUpdateDestroyAPIView):
    """One model. A change of settings reloads it; deleting it deletes its versions' files."""

    serializer_class = serializers.ModelSerializer
    http_method_names = ["get", "patch", "delete", "head", "options"]

    def perform_update(self, serializer: BaseSerializer) -> None:
        assert serializer.instance
        serializer.instance = models.update_model(
            serializer.instance, by=actor(self.request), **serializer.validated_data
        )

    def perform_destroy(self, instance: Model) -> None:
        action = partial(models.delete_model, instance, by=actor(self.request))
        deletions.delete(self.request, action, instance.name, lambda each: True)


class Reload(ModelView):
    serializer_class = serializers.ReloadedSerializer
    needs = {"POST": (scopes.CAN_MANAGE, "registry.change_model")}

    @extend_schema(tags=["models"], request=None, responses={202: serializer_class})
    def post(self, request: Request, name: str) -> Response:
        """Checks, compiles and loads the model again. It goes on serving meanwhile."""
        jobs = models.reload_model(find_model(name), by=actor(request))
        return Response({"jobs": [job.pk for job in jobs]}, status=202)


@extend_schema(tags=["versions"])
class VersionList(generics.ListAPIView):
    """A model's versions, newest first."""

    queryset = Version.objects.none()
    serializer_class = serializers.VersionSerializer
    parser_classes = [FormParser]
    needs = {"POST": (scopes.CAN_PUBLISH, "registry.add_version")}

    def get_queryset(self) -> QuerySet[Version]:
        return find_model(self.kwargs["name"]).versions.all()

    @extend_schema(
        request=serializers.UploadSerializer, responses={202: serializers.UploadedSerializer}
    )
    def post(self, request: Request, name: str) -> Response:
        """Adds a version, and the model too if it is new. A job then checks the version."""
        values = validated(serializers.UploadSerializer, request)
        parts = zip(values["paths"], values["files"], strict=True)
        files = [
            Incoming(path, Path(file.temporary_file_path()), disposable=True)
            for path, file in parts
        ]
        upload = versions.add_version(
            name=name, files=files, by=actor(request), weight_format=values["weight_format"]
        )
        return Response(serializers.UploadedSerializer(upload).data, status=202)


class Pull(generics.GenericAPIView):
    queryset = Version.objects.none()
    serializer_class = serializers.PullSerializer
    needs = VersionList.needs
    model_path = "model__name"

    @extend_schema(tags=["versions"], responses={202: serializers.UploadedSerializer})
    def post(self, request: Request) -> Response:
        """Adds a version from Hugging Face. A job fetches it, and converts it if need be."""
        values = validated(serializers.PullSerializer, request)
        require_model(request, values["name"])
        upload = pulls.pull_version(by=actor(request), **values)
        return Response(serializers.UploadedSerializer(upload).data, status=202)


@extend_schema(tags=["versions"])
@extend_schema_view(delete=deletions.takes_if_unused)
class VersionDetail(generics.RetrieveDestroyAPIView):
    """One version. Deleting it frees its files; its number is never used again."""

    queryset = Version.objects.all()
    serializer_class = serializers.VersionSerializer

    def get_object(self) -> Version:
        name, number = self.kwargs["name"], self.kwargs["number"]
        for version in find_model(name).versions.all():
            if version.number == number:
                return version
        raise Http404(f"Model '{name}' has no version {number}.")

    def perform_destroy(self, instance: Version) -> None:
        action = partial(versions.delete_version, instance, by=actor(self.request))
        name, number = instance.model.name, str(instance.number)
        deletions.delete(self.request, action, name, lambda each: each.choice == number)


class Pipeline(APIView):
    queryset = Version.objects.none()
    needs = {"PUT": (scopes.CAN_MANAGE, "registry.add_version")}

    @extend_schema(
        tags=["models"], request=OpenApiTypes.OBJECT, responses=serializers.VersionSerializer
    )
    def put(self, request: Request, name: str) -> Response:
        """Takes an entry of `pipeline_config_list`, and adds it as the pipeline's next version."""
        definition = json_files.convert(request.data, Definition, "The definition")
        for member, _ in definition.members:  # A key must not reach other models by a pipeline.
            require_model(request, member)
        version = pipelines.save_pipeline(name=name, definition=definition, by=actor(request))
        return Response(serializers.VersionSerializer(version).data)


@extend_schema(tags=["keys"])
class _KeyView(generics.GenericAPIView):
    queryset = ApiKey.objects.all()
    serializer_class = serializers.KeySerializer
    needs = {
        "GET": (scopes.LOGIN_ONLY, "registry.view_apikey"),
        "POST": (scopes.LOGIN_ONLY, "registry.add_apikey"),
        "DELETE": (scopes.LOGIN_ONLY, "registry.delete_apikey"),
    }


class KeyList(_KeyView, generics.ListAPIView):
    """API keys. These routes need a login, not an API key."""

    @extend_schema(responses={201: serializers.NewKeySerializer})
    def post(self, request: Request) -> Response:
        values = validated(serializers.KeySerializer, request)
        key, secret = keys.create_key(by=actor(request), **values)
        shown_once = {"key": secret, "warning": key.warning}
        return Response(serializers.KeySerializer(key).data | shown_once, status=201)


class KeyDetail(_KeyView, generics.RetrieveDestroyAPIView):
    """One API key. Deleting it revokes it."""

    def perform_destroy(self, instance: ApiKey) -> None:
        keys.revoke_key(instance, by=actor(self.request))
