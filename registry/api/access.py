"""A key is judged by its scopes, and a login by Django's permissions."""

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
from registry.models import ApiKey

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
    if isinstance(request.auth, ApiKey) and not request.auth.grant.covers(name):
        raise exceptions.PermissionDenied(f"This API key is limited to other models than '{name}'.")


def _limited_to(request: Request) -> list[str]:
    return request.auth.model_names if isinstance(request.auth, ApiKey) else []


def actor(request: Request) -> str:
    key = request.auth
    return f"key '{key.name}'" if isinstance(key, ApiKey) else request.user.get_username()


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[AnonymousUser, ApiKey] | None:
        key = find_key(request)
        return (AnonymousUser(), key) if key else None

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class KeyScheme(OpenApiAuthenticationExtension):
    target_class = KeyAuthentication
    name = "apiKey"

    def get_security_definition(self, auto_schema: object) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class ScopeOrPermission(BasePermission):
    """A view's `needs` may give other scopes and another permission for a method.

    A key that is limited to some models gets only the routes under one, and those views whose
    `model_path` says how their rows lead to a model's name.
    """

    def has_permission(self, request: Request, view: Any) -> bool:
        method = "GET" if request.method in SAFE_METHODS else request.method or ""
        usual = (
            scopes.CAN_BROWSE if method == "GET" else scopes.CAN_MANAGE,
            f"registry.{_VERBS.get(method, 'view')}_{view.queryset.model._meta.model_name}",
        )
        key = request.auth if isinstance(request.auth, ApiKey) else None
        require(request.user, key, *getattr(view, "needs", {}).get(method, usual))
        if "name" in view.kwargs:
            require_model(request, view.kwargs["name"])
        elif _limited_to(request) and not hasattr(view, "model_path"):
            raise exceptions.PermissionDenied("This API key is limited to some models.")
        return True


class KeysModels(BaseFilterBackend):
    def filter_queryset(self, request: Request, queryset: Any, view: Any) -> Any:
        if (names := _limited_to(request)) and hasattr(view, "model_path"):
            return queryset.filter(**{f"{view.model_path}__in": names})
        return queryset


class KeyOrLogin(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        return bool(request.auth) or request.user.is_staff
