"""What the registry's admin pages share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import get_token
from django.template.loader import render_to_string
from django.template.response import TemplateResponse
from django.urls import get_script_prefix
from unfold.admin import ModelAdmin

from registry.admin.boards import BOARDS
from registry.errors import BadSetting, Rejected


class OneButtonAdmin(ModelAdmin):
    """Shows only the Save button, for pages that choose where to go after saving."""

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


class StyledForm(forms.Form):
    """A form for the pages that the theme does not render."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            field.widget.attrs |= {"class": "vino-input", "autocomplete": "off"}


def add_refusal(form: forms.BaseForm, error: Rejected) -> None:
    """Shows the error beside the field that it names, or else above the form."""
    field = error.field if isinstance(error, BadSetting) else None
    form.add_error(field if field in form.fields else None, str(error))


@contextmanager
def refusal_as_message(request: HttpRequest) -> Iterator[None]:
    """Catches `Rejected`, and shows its text on the next page."""
    try:
        yield
    except Rejected as error:
        messages.error(request, str(error))


def page(request: HttpRequest, template: str, title: str, context: dict[str, Any]) -> HttpResponse:
    return TemplateResponse(
        request, template, {**admin.site.each_context(request), "title": title, **context}
    )


def board_context(request: HttpRequest, name: str, pk: int = 0) -> dict[str, Any]:
    """A live page's initial HTML, and the URL of the WebSocket that updates it."""
    root = get_script_prefix()
    base_url = request.build_absolute_uri(root).rstrip("/")
    board = BOARDS[name](request.user, base_url, get_token(request), pk)
    return {"board": board.html(), "feed": f"{root}admin/live/{name}/{pk}/"}


def badge(status: str) -> str:
    return render_to_string("registry/badge.html", {"status": status})


def is_number(text: str) -> bool:
    """Whether the text is a whole number that fits a 64-bit column."""
    return text.isascii() and text.isdecimal() and len(text) <= 18


def who(request: HttpRequest) -> str:
    return request.user.get_username()
