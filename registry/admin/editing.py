"""What the pages that add or change an object have in common."""

from typing import Any

from django.db import transaction
from django.http import HttpRequest
from unfold.admin import ModelAdmin

from registry.admin.base import add_refusal
from registry.admin.stale import MergingForm
from registry.errors import Rejected
from registry.services.changes import change


class EditingAdmin(ModelAdmin):
    """Its form never overwrites a concurrent change, and keeps the user's input when refused."""

    change_form_before_template = "registry/shown.html"

    def changeform_view(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        if request.method != "POST":
            return super().changeform_view(request, *args, **kwargs)
        try:
            with change():  # The stored values cannot change between validating and saving.
                response = super().changeform_view(request, *args, **kwargs)
                if (getattr(response, "context_data", None) or {}).get("errors"):
                    transaction.set_rollback(True)  # Nothing changed, so keep the revision number.
                return response
        except Rejected as error:
            # A service refused what the form accepted. Run the view again, with the service's
            # reason as a form error, so that this second pass cannot save.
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
                    add_refusal(self, refusal)

        return type(form.__name__, (MergingForm, Refusable), {}) if obj else Refusable
