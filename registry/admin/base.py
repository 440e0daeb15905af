"""What the registry's admin pages share."""

from typing import Any

from django.http import HttpRequest
from django.template.loader import render_to_string
from unfold.admin import ModelAdmin


class OneButtonAdmin(ModelAdmin):
    """For pages that decide by themselves where Save leads."""

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kw: Any) -> Any:
        context |= {"show_save_and_add_another": False, "show_save_and_continue": False}
        return super().render_change_form(request, context, *args, **kw)


class ReadOnlyAdmin(ModelAdmin):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


def badge(status: str) -> str:
    return render_to_string("registry/badge.html", {"status": status})


def who(request: HttpRequest) -> str:
    return request.user.get_username()
