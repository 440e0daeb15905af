from functools import partial
from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import generics
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

from registry.api import deletions, serializers
from registry.api.access import actor, require_model
from registry.api.errors import NoSuchModel
from registry.contract import scopes
from registry.models import ApiKey, Model
from registry.services import keys, models


def find_model(name: str) -> Model:
    try:
        return Model.objects.prefetch_related("versions").get(name=name)
    except Model.DoesNotExist:
        raise NoSuchModel(name) from None


def validated(serializer: type[BaseSerializer], request: Request) -> Any:
    form = serializer(data=request.data)
    form.is_valid(raise_exception=True)
    return form.validated_data


def _require_draft(request: Request, values: dict[str, Any], stored: str = "") -> None:
    """A key must not reach another model by naming it as a draft."""
    if (draft := values.get("draft_model")) and draft != stored:
        require_model(request, draft)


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
        _require_draft(self.request, values)
        serializer.instance = models.create_model(by=actor(self.request), **values)


@extend_schema(tags=["models"])
@extend_schema_view(delete=deletions.takes_if_unused)
class ModelDetail(ModelView, generics.RetrieveUpdateDestroyAPIView):
    """One model. A change of settings reloads it; deleting it deletes its versions' files."""

    serializer_class = serializers.ModelSerializer
    http_method_names = ["get", "patch", "delete", "head", "options"]

    def perform_update(self, serializer: BaseSerializer) -> None:
        assert serializer.instance
        _require_draft(self.request, serializer.validated_data, serializer.instance.draft_model)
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
