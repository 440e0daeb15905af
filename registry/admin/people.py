"""Django's users and groups, registered again so that they match the other pages."""

from typing import Any

from django.contrib import admin, messages
from django.contrib.auth import admin as auth
from django.contrib.auth.models import Group, Permission, User
from django.contrib.auth.views import PasswordChangeView
from django.http import HttpRequest
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.urls import reverse
from unfold import forms
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget

from registry.admin.base import who
from registry.admin.editing import EditingAdmin
from registry.errors import Rejected
from registry.services.people import changing, save_password

admin.site.unregister([User, Group])


class AuditedAdmin(EditingAdmin):
    """Records changes in the history, and refuses a change that would leave no administrator."""

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        """Does nothing: `save_related` saves the object too, so the history gets one entry."""

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        with changing(form.instance, by=who(request)):
            if isinstance(form.instance, User) and not change:
                form.instance.is_staff = True  # Accounts exist only to use the admin.
            form.instance.save()
            form.save_m2m()

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        field: Any = super().formfield_for_manytomany(db_field, request, **kwargs)
        if db_field.related_model is Permission:
            # Django's label begins with the app and the table, so a narrow list cuts off the verb.
            field.label_from_instance = lambda permission: permission.name
        return field

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        with changing(obj, by=who(request)):
            obj.delete()

    def delete_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().delete_view(request, *args, **kwargs)
        except Rejected as error:
            messages.error(request, f"Nothing was deleted. {error}")
            return redirect(request.path)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        # Django would list the rows of its own tables, such as "Group_permissions object (1)".
        listed = [self.describe_deletion(each) for each in objs]
        return listed, {self.opts.verbose_name_plural: len(listed)}, set(), []

    def describe_deletion(self, obj: Any) -> str:
        raise NotImplementedError


class _SavesOnlyThePassword:
    """Django would save every field, undoing changes made while the password was being hashed."""

    def save(self: Any) -> User:
        user: Any = super().save(commit=False)  # type: ignore[misc]
        save_password(user, by=getattr(user, "edited_by", user.get_username()))
        return user  # type: ignore[no-any-return]


class PasswordForm(_SavesOnlyThePassword, forms.AdminPasswordChangeForm):
    pass


class OwnPasswordForm(_SavesOnlyThePassword, forms.AdminOwnPasswordChangeForm):
    pass


def own_password(request: HttpRequest) -> Any:
    return PasswordChangeView.as_view(
        form_class=OwnPasswordForm,
        success_url=reverse("admin:password_change_done"),
        extra_context=admin.site.each_context(request),
    )(request)


@admin.register(User)
class UsersAdmin(auth.UserAdmin, AuditedAdmin):
    form = forms.UserChangeForm
    add_form = forms.UserCreationForm
    change_password_form = PasswordForm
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
            "changes, releases and tries models. An administrator may do everything.",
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

    def get_object(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if user := super().get_object(request, *args, **kwargs):
            user.edited_by = who(request)  # The password form is not given the request.
        return user

    def describe_deletion(self, obj: User) -> str:
        return f"The user {obj}. The history keeps their entries, and their API keys keep working."


@admin.register(Group)
class GroupsAdmin(auth.GroupAdmin, AuditedAdmin):
    actions = None

    def describe_deletion(self, obj: Group) -> str:
        names = sorted(obj.user_set.values_list("username", flat=True))
        if not names:
            return f"The group {obj}, which has no members."
        members = f"member{pluralize(names)} {', '.join(names)}"
        return f"The group {obj}. Its {members} will lose the permissions that it gives."
