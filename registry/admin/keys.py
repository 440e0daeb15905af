from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget

from registry import scopes as scope
from registry.admin.base import OneButtonAdmin, who
from registry.models import ApiKey
from registry.services import keys


class KeyForm(forms.ModelForm):
    scopes = forms.MultipleChoiceField(
        widget=UnfoldAdminCheckboxSelectMultipleWidget,
        initial=[scope.INFER],
        choices=[
            (scope.READ, "read: see models, versions and jobs"),
            (scope.INFER, "infer: call models"),
            (scope.PUBLISH, "publish: upload versions"),
            (scope.MANAGE, "manage: all of these, and change or delete models"),
        ],
    )

    class Meta:
        model = ApiKey
        fields = ["name", "scopes"]


@admin.register(ApiKey)
class KeysAdmin(OneButtonAdmin):
    form = KeyForm
    list_display = ["name", "prefix", "scope_list", "created_by", "created_at"]
    search_fields = ["name", "prefix"]

    def get_fields(self, request: HttpRequest, obj: ApiKey | None = None) -> list[str]:
        return self.list_display if obj else ["name", "scopes"]

    @admin.display(description="Scopes")
    def scope_list(self, key: ApiKey) -> str:
        return ", ".join(key.scopes)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Any, form: KeyForm, change: bool) -> None:
        key, obj.secret = keys.create_key(name=obj.name, scopes=obj.scopes, by=who(request))
        obj.pk = key.pk

    def response_add(self, request: HttpRequest, obj: Any, *args: Any) -> HttpResponse:
        # A page, not a message: messages are stored in a cookie.
        context = {**self.admin_site.each_context(request), "opts": self.opts, "key": obj}
        context["title"] = "New API key"
        return TemplateResponse(request, "admin/registry/apikey/created.html", context)

    def delete_model(self, request: HttpRequest, obj: ApiKey) -> None:
        keys.revoke_key(obj, by=who(request))

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[ApiKey]) -> None:
        for key in queryset:
            self.delete_model(request, key)
