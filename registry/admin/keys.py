from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from unfold import widgets

from registry import scopes as scope
from registry.admin.base import OneButtonAdmin, badge, page, who
from registry.errors import BadSetting
from registry.models import ApiKey
from registry.names import check_name
from registry.services import keys


class KeyForm(forms.ModelForm):
    scopes = forms.MultipleChoiceField(
        widget=widgets.UnfoldAdminCheckboxSelectMultipleWidget,
        initial=[scope.INFER],
        choices=[
            (scope.READ, "read: see models, versions and jobs"),
            (scope.INFER, "infer: call models"),
            (scope.PUBLISH, "publish: upload versions"),
            (scope.MANAGE, "manage: all of these, and change or delete models"),
        ],
    )
    models = forms.CharField(
        required=False,
        widget=widgets.UnfoldAdminTextInputWidget,
        help_text="Names, with commas between. Leave it empty for every model.",
    )
    days = forms.IntegerField(
        label="Expires after (days)",
        required=False,
        min_value=1,
        max_value=36_500,
        widget=widgets.UnfoldAdminIntegerFieldWidget,
        help_text="Leave it empty for never.",
    )

    class Meta:
        model = ApiKey
        fields = ["name", "scopes", "requests_per_minute"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if rate := self.fields.get("requests_per_minute"):
            rate.required = False

    def clean_models(self) -> list[str]:
        names: list[str] = self.cleaned_data["models"].replace(",", " ").split()
        try:
            for name in names:
                check_name(name)
        except BadSetting as error:
            raise forms.ValidationError(str(error)) from None
        return names

    def clean_requests_per_minute(self) -> int:
        return self.cleaned_data["requests_per_minute"] or 0


@admin.register(ApiKey)
class KeysAdmin(OneButtonAdmin):
    form = KeyForm
    list_display = [
        "name",
        "prefix",
        "state",
        "scope_list",
        "limits",
        "requests",
        "tokens",
        "last_used_at",
    ]
    search_fields = ["name", "prefix"]

    def get_fields(self, request: HttpRequest, obj: ApiKey | None = None) -> list[str]:
        if obj:
            return [*self.list_display, "created_by", "created_at"]
        return ["name", "scopes", "models", "requests_per_minute", "days"]

    def state(self, key: ApiKey) -> str:
        return badge("expired" if key.expired else "live")

    @admin.display(description="Scopes")
    def scope_list(self, key: ApiKey) -> str:
        return ", ".join(key.scopes)

    def limits(self, key: ApiKey) -> str:
        parts = [
            ", ".join(key.model_names),
            f"{key.requests_per_minute:,} a minute" if key.requests_per_minute else "",
            f"until {key.expires_at:%Y-%m-%d %H:%M} UTC" if key.expires_at else "",
        ]
        return "; ".join(filter(None, parts)) or "-"

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Any, form: KeyForm, change: bool) -> None:
        days = form.cleaned_data["days"]
        key, obj.secret = keys.create_key(
            name=obj.name,
            scopes=obj.scopes,
            model_names=form.cleaned_data["models"],
            requests_per_minute=obj.requests_per_minute,
            expires_at=timezone.now() + timedelta(days=days) if days else None,
            by=who(request),
        )
        obj.pk = key.pk

    def response_add(self, request: HttpRequest, obj: Any, *args: Any) -> HttpResponse:
        # A page, not a message: messages are stored in a cookie.
        context = {"opts": self.opts, "key": obj}
        return page(request, "admin/registry/apikey/created.html", "New API key", context)

    def delete_model(self, request: HttpRequest, obj: ApiKey) -> None:
        keys.revoke_key(obj, by=who(request))

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[ApiKey]) -> None:
        for key in queryset:
            self.delete_model(request, key)
