"""Users and their groups. These routes need a login, not an API key."""

from typing import Any

from django.contrib.auth.models import Group, User
from django.contrib.auth.password_validation import validate_password
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers

from registry.api.access import actor
from registry.api.serializers import RefusesUnknown
from registry.contract import scopes
from registry.services.people import changing

_VERBS = {"GET": "view", "POST": "add", "PATCH": "change", "DELETE": "delete"}


class UserSerializer(RefusesUnknown, serializers.ModelSerializer):
    password = serializers.CharField(
        write_only=True, trim_whitespace=False, validators=[validate_password]
    )
    groups = serializers.SlugRelatedField(
        slug_field="name",
        queryset=Group.objects.all(),
        many=True,
        required=False,
        help_text="viewer, operator, administrator, or a group of your own.",
    )

    class Meta:
        model = User
        fields = ["id", "username", "password", "groups", "is_active", "is_superuser", "last_login"]
        read_only_fields = ["is_superuser", "last_login"]


class _Users(generics.GenericAPIView):
    queryset = User.objects.prefetch_related("groups").order_by("username")
    serializer_class = UserSerializer
    needs = {method: (scopes.LOGIN_ONLY, f"auth.{verb}_user") for method, verb in _VERBS.items()}

    def perform_update(self, serializer: Any) -> None:
        user, values = serializer.instance or User(is_staff=True), dict(serializer.validated_data)
        groups, password = values.pop("groups", None), values.pop("password", None)
        with changing(user, by=actor(self.request)):
            if user.pk:  # Read it again: another change may have committed since the first read.
                user = generics.get_object_or_404(User, pk=user.pk)
            for field, value in values.items():
                setattr(user, field, value)
            if password:
                user.set_password(password)
            user.save()
            if groups is not None:
                user.groups.set(groups)
        serializer.instance = user

    perform_create = perform_update


@extend_schema(tags=["users"])
class UserList(_Users, generics.ListCreateAPIView):
    """Users. Each can log in to the admin, and do what their groups allow."""


@extend_schema(tags=["users"])
class UserDetail(_Users, generics.RetrieveUpdateDestroyAPIView):
    """One user."""

    http_method_names = ["get", "patch", "delete", "head", "options"]

    def perform_destroy(self, instance: User) -> None:
        with changing(instance, by=actor(self.request)):
            instance.delete()
