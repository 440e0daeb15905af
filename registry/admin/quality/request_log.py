import json
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html
from django.utils.text import Truncator

from registry.admin.base import ReadOnlyAdmin, add_refusal, page, who
from registry.admin.quality.evaluations import posted_action, to_evaluation
from registry.admin.quality.forms import ExampleForm, ReplayForm
from registry.errors import Rejected
from registry.models import LoggedRequest
from registry.reports import bodies
from registry.services import evaluations, test_sets
from registry.templatetags.vinoteca import figure

_SHOWN_LETTERS = 20_000


@admin.register(LoggedRequest)
class RequestsAdmin(ReadOnlyAdmin):
    list_display = ["request_id", "moment", "name", "version", "key", "outcome", "took", "captured"]
    list_filter = ["failed", "model", "at"]
    search_fields = ["request_id"]
    search_help_text = "A request's id, a model, a key or a status"
    sortable_by = ()  # Other orders have no index.
    show_full_result_count = False

    def get_queryset(self, request: HttpRequest) -> QuerySet[LoggedRequest]:
        return LoggedRequest.objects.defer("stored_request", "stored_response")

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        if not (term := search_term.replace("\0", " ").strip()):
            return queryset, False
        if (by_id := queryset.filter(request_id=term)).exists():
            return by_id, False
        status = Q(status=int(term)) if len(term) == 3 and term.isdecimal() else Q()
        return queryset.filter(Q(name=term) | Q(key=term) | status), False

    @admin.display(description="When")
    def moment(self, entry: LoggedRequest) -> str:
        return f"{entry.at:%Y-%m-%d %H:%M:%S} UTC"

    @admin.display(description="Status")
    def outcome(self, entry: LoggedRequest) -> str:
        tone = "failed" if entry.status >= 500 else "held" if entry.failed else "succeeded"
        return format_html('<span class="vino-badge vino-{}">{}</span>', tone, entry.status)

    def took(self, entry: LoggedRequest) -> str:
        return f"{figure(entry.latency_ms)} ms"

    def captured(self, entry: LoggedRequest) -> str:
        return "Yes" if entry.captured_bytes else "-"

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kw: Any) -> Any:
        if not self.has_view_permission(request):
            raise PermissionDenied
        if not (entry := self.get_object(request, object_id)):
            raise Http404
        context = {"opts": self.opts, "original": entry, "entry": entry}
        if entry.model and entry.captured_bytes and request.user.has_perm("registry.view_bodies"):
            action = posted_action(request)
            data = {action: request.POST}
            forms = {
                "replay": ReplayForm(data.get("replay"), entry.model),
                "add": ExampleForm(data.get("add")),
            }
            if (form := forms.get(action)) and form.is_valid():
                try:
                    return _act(request, entry, form.cleaned_data)
                except Rejected as error:
                    add_refusal(form, error)
            context |= forms | {"sent": _text(bodies.request_of(entry))}
            context["answered"] = _text(bodies.response_of(entry))
        return page(request, "admin/registry/quality/request.html", str(entry), context)


def _act(request: HttpRequest, entry: LoggedRequest, given: dict[str, Any]) -> HttpResponse:
    if "version" in given:
        return to_evaluation(evaluations.start_replay(entry, given["version"], by=who(request)))
    made = test_sets.add_request(entry, given["name"], given["expected"], by=who(request))
    messages.success(request, f"It is example {made.size} of '{made.name}'.")
    return redirect(request.path)


def _text(value: object) -> str:
    text = value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)
    return Truncator((text or "")[: _SHOWN_LETTERS + 1]).chars(_SHOWN_LETTERS)
