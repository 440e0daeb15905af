"""What the registry's admin pages share."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import get_token
from django.template.loader import render_to_string
from django.template.response import TemplateResponse
from django.urls import get_script_prefix
from unfold.admin import ModelAdmin

from registry.admin.boards import BOARDS, Board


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


def page(request: HttpRequest, template: str, title: str, context: dict[str, Any]) -> HttpResponse:
    return TemplateResponse(
        request, template, {**admin.site.each_context(request), "title": title, **context}
    )


def board_context(request: HttpRequest, kind: type[Board], pk: int = 0) -> dict[str, Any]:
    """A live page's first contents, and where its news come from."""
    name = next(name for name, each in BOARDS.items() if each is kind)
    root = get_script_prefix()
    board = kind(request.user, request.build_absolute_uri(root).rstrip("/"), get_token(request), pk)
    return {"board": board.html(), "feed": f"{root}admin/live/{name}/{pk}/"}


def badge(status: str) -> str:
    return render_to_string("registry/badge.html", {"status": status})


def who(request: HttpRequest) -> str:
    return request.user.get_username()
