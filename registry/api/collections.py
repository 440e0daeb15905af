"""What the collections share whose rows belong to a model that the body names."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request

from registry.api.access import key_of, require_model
from registry.api.serializers import RefusesUnknown
from registry.api.views import find_model, validated
from registry.contract import scopes
from registry.models import Model

CHANGE = (scopes.CAN_MANAGE, "registry.change_model")


def version_field(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=2**63 - 1, **options)


def may_see_bodies(request: Request) -> bool:
    """Whether the caller may see what clients sent, and what test sets hold."""
    if key := key_of(request):
        return not scopes.CAN_MANAGE.isdisjoint(key.scopes)
    return request.user.has_perm("registry.view_bodies")


class Collection(generics.GenericAPIView):
    model_path = "model__name"
    needs = {"GET": (scopes.CAN_BROWSE, "registry.view_model"), "POST": CHANGE, "DELETE": CHANGE}
    filters: dict[str, tuple[str, serializers.Field]] = {}  # Each parameter's column and type.

    def get_queryset(self) -> QuerySet[Any]:
        rows = super().get_queryset()
        every = {"model": (self.model_path, serializers.CharField()), **self.filters}
        for name, (column, field) in every.items():
            if given := self.request.query_params.get(name):
                try:
                    rows = rows.filter(**{column: field.run_validation(given)})
                except serializers.ValidationError as error:
                    raise serializers.ValidationError({name: error.detail}) from None
        return rows

    def order(self, serializer: type[RefusesUnknown]) -> tuple[Model, dict[str, Any]]:
        """The body's model, and its other fields."""
        fields = validated(serializer, self.request)
        require_model(self.request, name := fields.pop("model"))
        return find_model(name), fields


def filtered_by(**types: type) -> Any:
    return extend_schema(
        parameters=[OpenApiParameter(n, t) for n, t in {"model": str, **types}.items()]
    )
