"""What the pages that add or change an object have in common."""

from typing import Any

from django.db import transaction
from django.http import HttpRequest
from unfold.admin import ModelAdmin

from registry.admin.stale import MergingForm
from registry.errors import BadSetting, Rejected
from registry.services.changes import change


class EditingAdmin(ModelAdmin):
    """Its form undoes nobody else's change, and keeps what was typed when it is refused."""

    change_form_before_template = "registry/shown.html"

    def changeform_view(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        if request.method != "POST":
            return super().changeform_view(request, *args, **kwargs)
        try:
            with change():  # So what the form is compared with stays true until it is saved.
                response = super().changeform_view(request, *args, **kwargs)
                if (getattr(response, "context_data", None) or {}).get("errors"):
                    transaction.set_rollback(True)  # Replicas have nothing to follow.
                return response
        except Rejected as error:
            # A service knows more than the form. The second pass shows its reason and cannot save.
            request.refusal = error
            return super().changeform_view(request, *args, **kwargs)

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any
    ) -> Any:
        form: Any = super().get_form(request, obj, change=change, **kwargs)
        refusal = getattr(request, "refusal", None)

        class Refusable(form):
            def full_clean(self) -> None:
                super().full_clean()
                if refusal and not self.errors:
                    field = refusal.field if isinstance(refusal, BadSetting) else None
                    self.add_error(field if field in self.fields else None, str(refusal))

        return type(form.__name__, (MergingForm, Refusable), {}) if obj else Refusable
