"""`DELETE …?if_unused=true`, which refuses to break anything but what it deletes."""

from collections.abc import Callable

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request

from registry.errors import Breakage, WouldBreak
from registry.services import impact

takes_if_unused = extend_schema(
    parameters=[
        OpenApiParameter(
            "if_unused",
            bool,
            description="Answer 409, and delete nothing, if anything else would break.",
        )
    ]
)


def if_unused(request: Request) -> bool:
    given = request.query_params.get("if_unused", False)
    try:
        return serializers.BooleanField().to_internal_value(given)
    except serializers.ValidationError:
        raise serializers.ValidationError({"if_unused": ["Give true or false."]}) from None


def delete(
    request: Request, action: impact.Action, name: str, intended: Callable[[Breakage], bool]
) -> None:
    """`intended` is true for the breakage that is simply the loss of the deleted object."""
    if not if_unused(request):
        action()
        return

    def allow(each: Breakage) -> bool:
        return each.model == name and intended(each)

    try:
        impact.guard(action, [name], allow)
    except WouldBreak as error:
        raise WouldBreak([each for each in error.breaks if not allow(each)]) from None
