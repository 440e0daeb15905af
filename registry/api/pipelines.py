from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from registry.api.access import actor, require_model
from registry.api.serializers import VersionSerializer
from registry.contract import json_files, scopes
from registry.models import Version
from registry.pipelines.definition import Definition
from registry.services.pipelines import save_pipeline


class Pipeline(APIView):
    queryset = Version.objects.none()
    needs = {"PUT": (scopes.CAN_MANAGE, "registry.add_version")}

    @extend_schema(tags=["models"], request=OpenApiTypes.OBJECT, responses=VersionSerializer)
    def put(self, request: Request, name: str) -> Response:
        """Takes an entry of `pipeline_config_list`, and adds it as the pipeline's next version."""
        definition = json_files.convert(request.data, Definition, "The definition")
        for member, _ in definition.members:  # Or a key could reach other models through it.
            require_model(request, member)
        version = save_pipeline(name=name, definition=definition, by=actor(request))
        return Response(VersionSerializer(version).data)
