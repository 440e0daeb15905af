"""Authorization: scopes for an API key, and Django's permissions for a logged-in user."""

from typing import Any

from django.contrib.auth.models import AnonymousUser
from django.http import HttpRequest
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework import exceptions
from rest_framework.authentication import BaseAuthentication
from rest_framework.filters import BaseFilterBackend
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request

from registry.contract import scopes
from registry.models import ApiKey, Model
from registry.services.keys import note_read, note_use

_VERBS = {"POST": "add", "PUT": "change", "PATCH": "change", "DELETE": "delete"}


def find_key(request: HttpRequest | Request) -> ApiKey | None:
    secret = scopes.bearer(request.headers.get("Authorization", ""))
    if secret is None:
        return None
    try:
        key = ApiKey.objects.get(digest=scopes.digest(secret))
    except ApiKey.DoesNotExist:
        raise exceptions.AuthenticationFailed(
            "This API key is unknown or has been revoked."
        ) from None
    if key.expired:
        raise exceptions.AuthenticationFailed("This API key has expired.")
    return key


def key_of(request: Request) -> ApiKey | None:
    """The key that authenticated the request, or None for a login."""
    return request.auth if isinstance(request.auth, ApiKey) else None


def require(user: Any, key: ApiKey | None, accepted: frozenset[str], permission: str) -> None:
    if key:
        if not accepted:
            raise exceptions.PermissionDenied("This takes a login, never a key.")
        if accepted.isdisjoint(key.scopes):
            raise exceptions.PermissionDenied(scopes.refusal(frozenset(key.scopes), accepted))
    elif not user.is_authenticated:
        raise exceptions.NotAuthenticated(
            "Log in to the admin, or send an API key as 'Authorization: Bearer KEY'."
        )
    elif not (user.is_staff and user.has_perm(permission)):
        raise exceptions.PermissionDenied(f"Your account lacks the permission {permission}.")


def require_uploader(request: HttpRequest, user: Any) -> None:
    require(user, find_key(request), scopes.CAN_PUBLISH, "registry.add_version")


def require_model(request: Request, name: str) -> None:
    if (key := key_of(request)) and not key.grant.covers(name):
        allowed = ", ".join(key.model_names[:10]) + ", …" * (len(key.model_names) > 10)
        raise exceptions.PermissionDenied(
            f"This API key is limited to other models than '{name}': {allowed}."
        )


def _allowed_models(request: Request) -> list[str]:
    """The only models that the caller may use. Empty means all."""
    return key.model_names if (key := key_of(request)) else []


def visible_names(request: Request) -> list[str]:
    """The models that `GET models/` would list for the caller."""
    names = Model.objects.values_list("name", flat=True)
    if key := key_of(request):
        browses = not scopes.CAN_BROWSE.isdisjoint(key.scopes)
        return list(filter(key.grant.covers, names)) if browses else []
    return list(names) if request.user.has_perm("registry.view_model") else []


def actor(request: Request) -> str:
    return f"key '{key.name}'" if (key := key_of(request)) else request.user.get_username()


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[AnonymousUser, ApiKey] | None:
        key = find_key(request)
        if key:
            (note_read if request.method in SAFE_METHODS else note_use)(key)
        return (AnonymousUser(), key) if key else None

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class KeyScheme(OpenApiAuthenticationExtension):
    target_class = KeyAuthentication
    name = "apiKey"

    def get_security_definition(self, auto_schema: object) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class ScopeOrPermission(BasePermission):
    """A view's `needs` maps an HTTP method to the scopes and permission that replace the defaults.

    A key that is limited to some models may use only the routes under those models, and the views
    that have a `model_path`: the lookup from the view's rows to a model's name.
    """

    def has_permission(self, request: Request, view: Any) -> bool:
        method = "GET" if request.method in SAFE_METHODS else request.method or ""
        default = (
            scopes.CAN_BROWSE if method == "GET" else scopes.CAN_MANAGE,
            f"registry.{_VERBS.get(method, 'view')}_{view.queryset.model._meta.model_name}",
        )
        require(request.user, key_of(request), *getattr(view, "needs", {}).get(method, default))
        if "name" in view.kwargs:
            require_model(request, view.kwargs["name"])
        elif _allowed_models(request) and not hasattr(view, "model_path"):
            raise exceptions.PermissionDenied("This API key is limited to some models.")
        return True


class KeysModels(BaseFilterBackend):
    """Hides the rows of models that the request's key does not cover."""

    def filter_queryset(self, request: Request, queryset: Any, view: Any) -> Any:
        if (names := _allowed_models(request)) and hasattr(view, "model_path"):
            return queryset.filter(**{f"{view.model_path}__in": names})
        return queryset


class KeyOrLogin(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        return bool(request.auth) or request.user.is_staff
