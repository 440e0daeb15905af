from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import formats, timezone
from unfold import widgets

from registry.admin.base import OneButtonAdmin, badge, page, who
from registry.admin.editing import EditingAdmin
from registry.contract import scopes as scope
from registry.contract.names import check_name
from registry.errors import BadSetting, Rejected
from registry.models import ApiKey, RevokedKey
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
        help_text="Model names, separated by commas. Leave it empty to allow every model.",
    )
    days = forms.IntegerField(
        label="Expires after (days)",
        required=False,
        min_value=1,
        max_value=36_500,
        widget=widgets.UnfoldAdminIntegerFieldWidget,
        help_text="Leave it empty for a key that never expires.",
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
class KeysAdmin(EditingAdmin, OneButtonAdmin):
    form = KeyForm
    actions = ["revoke"]
    list_before_template = change_form_before_template = "admin/registry/apikey/notes.html"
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
            f"until {formats.localize(key.expires_at)}" if key.expires_at else "",
        ]
        return "; ".join(filter(None, parts)) or "-"

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_actions(self, request: HttpRequest) -> Any:
        actions = super().get_actions(request)
        actions.pop("delete_selected", None)
        return actions

    def save_model(self, request: HttpRequest, obj: Any, form: KeyForm, change: bool) -> None:
        # The key is shown in the reply to the form, so a reload sends the form again.
        # Each rendering of a form has its own CSRF token, so only a repeat has the same digest.
        submission, days = scope.digest(request.POST.urlencode()), form.cleaned_data["days"]
        if any(
            kind.objects.filter(submission=submission).exists() for kind in (ApiKey, RevokedKey)
        ):
            raise Rejected(
                f"This form has already created the key “{obj.name}”, which cannot be shown again. "
                "If you did not copy it, revoke it. Save creates another key."
            )
        obj.created = keys.create_key(
            name=obj.name,
            scopes=obj.scopes,
            model_names=form.cleaned_data["models"],
            requests_per_minute=obj.requests_per_minute,
            expires_at=timezone.now() + timedelta(days=days) if days else None,
            submission=submission,
            by=who(request),
        )
        obj.pk = obj.created[0].pk

    def response_add(self, request: HttpRequest, obj: Any, *args: Any) -> HttpResponse:
        # A page, not a redirect: a message or the session would store the secret.
        key, secret = obj.created
        context = {"opts": self.opts, "key": key, "secret": secret}
        return page(request, "admin/registry/apikey/created.html", "New API key", context)

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> Any:
        if not self.has_delete_permission(request):
            raise PermissionDenied
        key = self.get_object(request, object_id)
        return self.revoke(request, [key] if key else [])

    @admin.action(description="Revoke selected API keys", permissions=["delete"])
    def revoke(self, request: HttpRequest, chosen: Iterable[ApiKey]) -> HttpResponse:
        if not chosen:
            messages.info(request, "That key does not exist. It may have been revoked already.")
        elif "post" not in request.POST:
            context = {"opts": self.opts, "keys": chosen}
            return page(request, "admin/registry/apikey/revoke.html", "Revoke API keys", context)
        for key in chosen:
            keys.revoke_key(key, by=who(request))
            messages.success(request, f"Revoked the key “{key}”.")
        may_list = self.has_view_permission(request)
        return redirect("admin:registry_apikey_changelist" if may_list else "admin:index")
