"""Django's users and groups, registered again so that they match the other pages."""

from typing import Any

from django.contrib import admin, messages
from django.contrib.auth import admin as auth
from django.contrib.auth.models import Group, User
from django.http import HttpRequest
from django.shortcuts import redirect
from unfold import forms
from unfold.admin import ModelAdmin
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget

from registry.admin.base import who
from registry.errors import Rejected
from registry.services.changes import record
from registry.services.people import changing

admin.site.unregister([User, Group])


class Recorded(ModelAdmin):
    """Its changes go into the history, and one that would lock everybody out is refused."""

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        """It is saved with its relations, so that the history gets one entry."""

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        with changing(form.instance, by=who(request)):
            if isinstance(form.instance, User) and not change:
                form.instance.is_staff = True  # The admin is all that a login is for.
            form.instance.save()
            form.save_m2m()

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        with changing(obj, by=who(request)):
            obj.delete()

    def delete_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return self._refusing(super().delete_view, request, *args, **kwargs)

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return self._refusing(super().changeform_view, request, *args, **kwargs)

    def _refusing(self, view: Any, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        try:
            return view(request, *args, **kwargs)
        except Rejected as error:
            messages.error(request, str(error))
            return redirect(request.path)


@admin.register(User)
class UsersAdmin(auth.UserAdmin, Recorded):
    form = forms.UserChangeForm
    add_form = forms.UserCreationForm
    change_password_form = forms.AdminPasswordChangeForm
    actions = None
    list_display = ["username", "group_list", "is_active", "last_login"]
    list_filter = ["groups", "is_active"]
    filter_horizontal = ["user_permissions"]
    add_fieldsets = [(None, {"fields": ["username", "password1", "password2", "groups"]})]
    fieldsets = [
        (None, {"fields": ["username", "password", "email", "groups", "is_active"]}),
        (
            "Beyond the groups",
            {"fields": ["is_staff", "is_superuser", "user_permissions"], "classes": ["collapse"]},
        ),
    ]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).prefetch_related("groups")

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name != "groups":
            return super().formfield_for_manytomany(db_field, request, **kwargs)
        return db_field.formfield(
            widget=UnfoldAdminCheckboxSelectMultipleWidget,
            help_text="A viewer sees everything but users and keys. An operator also uploads, "
            "changes, releases and tries models. An administrator may do all.",
        )

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kw: Any
    ) -> Any:
        form = super().get_form(request, obj, change=change, **kw)
        if field := form.base_fields.get("groups"):
            field.widget = field.widget.widget  # Without the menu for adding a group.
        return form

    @admin.display(description="Groups")
    def group_list(self, user: User) -> str:
        names = ["superuser"] * user.is_superuser + [group.name for group in user.groups.all()]
        return ", ".join(names) or "-"

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        if request.path.endswith("/password/"):  # That page saves by itself.
            record(who(request), "changed user", obj, password="set")
        return super().log_change(request, obj, message)


@admin.register(Group)
class GroupsAdmin(auth.GroupAdmin, Recorded):
    actions = None
