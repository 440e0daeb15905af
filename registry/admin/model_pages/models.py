from collections.abc import Callable
from functools import partial
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.utils import unquote
from django.contrib.auth.decorators import permission_required
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path
from django.utils.html import format_html, format_html_join
from django.utils.text import Truncator
from django.views.decorators.http import require_POST, require_safe
from unfold.views import ChangeList

from registry.admin.base import OneButtonAdmin, badge, board_context, refusal_as_message, who
from registry.admin.boards import annotate_status
from registry.admin.editing import EditingAdmin
from registry.admin.model_pages import confirmations, deletions, releases, sections
from registry.admin.model_pages.forms import SettingsForm
from registry.admin.model_pages.pipelines import pipeline_page
from registry.admin.model_pages.pulls import pull_page
from registry.admin.model_pages.tuning import tuning_page
from registry.admin.model_pages.uploads import upload_page, uploaded
from registry.admin.quality.evaluations import evaluation_page, quality_page
from registry.admin.quality.optimizations import optimization_page
from registry.admin.quality.rollouts import rollout_page
from registry.contract.releases import DEFAULT, describe
from registry.errors import Rejected, WouldBreak
from registry.models import Model
from registry.reports import traffic
from registry.services import models as services
from registry.templatetags.vinoteca import figure

View = Callable[..., HttpResponse]


class ListWithStatus(ChangeList):
    def get_results(self, request: HttpRequest) -> None:
        super().get_results(request)
        recent = traffic.recent([model.name for model in self.result_list])
        annotate_status(self.result_list, recent)


@admin.register(Model)
class ModelsAdmin(EditingAdmin, OneButtonAdmin):
    form = SettingsForm
    list_display = ["name", "status", "served_kind", "serving", "alias_list", "rate", "problem"]
    list_filter = ["enabled", "target_device"]
    search_fields = ["name", "description"]
    actions = ["delete_selected", "reload_selected"]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        return sections.fieldsets(_shown_kinds(request, obj))

    def get_queryset(self, request: HttpRequest) -> QuerySet[Model]:
        return Model.objects.prefetch_related("versions")

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return ListWithStatus

    def get_urls(self) -> list[URLPattern]:
        return [
            self._add_route("pull", pull_page),
            self._add_route("pipeline", pipeline_page),
            self._add_route("uploaded", uploaded),
            self._route("reload", "change", require_POST(self.reload_view)),
            self._route("unload-first", "change", require_POST(self.unload_first_view)),
            self._route("alias", "change", releases.alias_page),
            self._route("rollback", "change", require_POST(releases.rollback)),
            self._route("compare", "view", releases.comparison_page),
            self._route("tune", "view", tuning_page),
            self._route("quality", "view", quality_page),
            self._route("evaluation", "view", require_safe(evaluation_page)),
            self._route("optimize", "view", optimization_page),
            self._route("rollouts", "view", rollout_page),
            *super().get_urls(),
        ]

    def _requiring(self, permission: str, view: View) -> Any:
        checked = permission_required(f"registry.{permission}", raise_exception=True)(view)
        return self.admin_site.admin_view(checked)

    def _add_route(self, word: str, view: View) -> Any:
        """A page for adding a model."""
        return path(f"{word}/", self._requiring("add_version", view), name=f"registry_model_{word}")

    def _route(self, word: str, verb: str, view: View) -> Any:
        """A page under one model, for users who have the permission to `verb` models."""

        def with_model(request: HttpRequest, pk: int) -> HttpResponse:
            return view(request, get_object_or_404(self.get_queryset(request), pk=pk))

        name = f"registry_model_{word.replace('-', '_')}"
        return path(f"<int:pk>/{word}/", self._requiring(f"{verb}_model", with_model), name=name)

    @admin.display(description="Status")
    def status(self, model: Any) -> str:
        mark = badge("config file") if model.from_file else ""
        return format_html("{} {}", badge(model.actual.badge), mark)

    @admin.display(description="Kind")
    def served_kind(self, model: Any) -> str:
        found = (entry.version.info for entry in model.actual.versions)
        return next((info.kind for info in found if info), "-")

    @admin.display(description="Serving")
    def serving(self, model: Any) -> str:
        numbers = ", ".join(f"v{number}" for number in model.actual.serving)
        return f"{numbers} on {' and '.join(model.actual.devices) or 'demand'}" if numbers else "-"

    @admin.display(description="Aliases")
    def alias_list(self, model: Any) -> str:
        aliases = sorted(model.actual.plan.aliases.items(), key=lambda each: each[0] != DEFAULT)
        lines = ((name, describe(weights)) for name, weights in aliases)
        return format_html_join("", "<div>{}: {}</div>", lines) or "-"

    @admin.display(description="Requests/s")
    def rate(self, model: Any) -> str:
        return figure(model.traffic.requests_per_second or None)

    @admin.display(description="Problem")
    def problem(self, model: Any) -> str:
        text = model.actual.problem
        short = Truncator(text).chars(140)
        return format_html('<span class="vino-problem" title="{}">{}</span>', text, short)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("registry.add_version")

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        """A model is created by its first upload."""
        return self._requiring("add_version", upload_page)(request)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> Any:
        if "_saveasnew" in request.POST:  # Django acts on it even where it shows no such button.
            return HttpResponseBadRequest("A model cannot be saved as new. Upload one instead.")
        return super().change_view(request, object_id, *args, **kwargs)

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        context |= board_context(request, "model", kwargs["obj"].pk)
        context["kinds"] = _shown_kinds(request, kwargs["obj"])
        context["setting_names"] = sections.names(context["kinds"])
        context["breaks"] = confirmations.listed(getattr(request, "breaks", ()))
        return super().render_change_form(request, context, *args, **kwargs)

    def save_model(self, request: Any, obj: Model, form: Any, change: bool) -> None:
        values = {field: getattr(obj, field) for field in form.changed_data}
        action = partial(services.update_model, obj, by=who(request), **values)
        try:
            confirmations.apply(request, action, obj.name)
        except WouldBreak as error:
            request.breaks = error.breaks
            raise Rejected(confirmations.ASK_AGAIN) from None

    def response_change(self, request: HttpRequest, obj: Model) -> HttpResponse:
        # Stay on the page, which shows how the reload goes.
        messages.success(request, "Settings saved.")
        return redirect("admin:registry_model_change", obj.pk)

    def reload_view(self, request: HttpRequest, model: Model) -> HttpResponse:
        self.reload_selected(request, [model])
        return redirect("admin:registry_model_change", model.pk)

    def unload_first_view(self, request: HttpRequest, model: Model) -> HttpResponse:
        with refusal_as_message(request):
            services.update_model(model, by=who(request), unload_first=True)
            messages.success(request, "From now on, the old copy goes first when two do not fit.")
        return redirect("admin:registry_model_change", model.pk)

    @admin.action(description="Reload selected models", permissions=["change"])
    def reload_selected(self, request: HttpRequest, models: Any) -> None:
        for model in models:
            with refusal_as_message(request):
                services.reload_model(model, by=who(request))
                messages.success(request, f"Reloading {model}.")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_delete_permission(request) and not (obj and services.is_listed(obj))

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> Any:
        model = self.get_object(request, unquote(object_id))
        if model and self.has_delete_permission(request, model):
            return deletions.of_models(request, [model])
        return super().delete_view(request, object_id, extra_context)  # Not found, or forbidden.

    @admin.action(description="Delete selected models", permissions=["delete"])
    def delete_selected(self, request: HttpRequest, models: QuerySet[Model]) -> HttpResponse:
        return deletions.of_models(request, list(models), selected=True)


def _shown_kinds(request: HttpRequest, model: Model) -> list[str]:
    """A posted form keeps the fields that it showed, even if a check has since found the kind."""
    return request.POST.getlist("shown_kinds") or sections.kinds_of(model)
