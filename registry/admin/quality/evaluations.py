"""A model's page for test sets, its gate and its evaluations, and the page of one evaluation."""

from pathlib import Path
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.forms import BaseForm
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from registry.admin.base import add_refusal, board_context, is_number, page, refusal_as_message, who
from registry.admin.quality.forms import EvaluateForm, GateForm, UploadForm
from registry.errors import Rejected
from registry.importers import Incoming
from registry.models import Evaluation, Model
from registry.services import evaluations, test_sets
from registry.services.models import update_model

_CAPTURED = 1000


def posted_action(request: HttpRequest) -> str:
    """Which of a page's buttons was pressed. Only someone who may change models may press one."""
    if request.method == "POST" and not request.user.has_perm("registry.change_model"):
        raise PermissionDenied
    return request.POST.get("do", "")


def quality_page(request: HttpRequest, model: Model) -> HttpResponse:
    action, by = posted_action(request), who(request)
    data = {action: request.POST}
    upload = UploadForm(data.get("upload"), request.FILES if action == "upload" else None)
    gate, evaluate = GateForm(data.get("gate"), model), EvaluateForm(data.get("evaluate"), model)
    form: BaseForm | None = {"upload": upload, "gate": gate, "evaluate": evaluate}.get(action)
    if action == "delete":
        with refusal_as_message(request):
            for test_set in model.test_sets.filter(
                name=request.POST.get("name", "").replace("\0", "")
            ):
                test_sets.delete_test_set(test_set, by=by)
        return redirect(request.path)
    if form and form.is_valid():
        given = form.cleaned_data
        try:
            if form is evaluate:
                started = evaluations.start_evaluation(
                    model, given["version"], given["test_set"], by=by
                )
                return to_evaluation(started)
            if form is gate:
                update_model(model, by=by, gate=gate.gate())
                messages.success(
                    request, "The gate is saved." if gate.gate() else "There is no gate."
                )
            else:
                messages.success(request, _upload(model, given, by))
            return redirect(request.path)
        except Rejected as error:
            add_refusal(form, error)
    context = {"model": model, "upload": upload, "gate": gate, "evaluate": evaluate}
    context |= {
        "test_sets": model.test_sets.all(),
        **board_context(request, "evaluations", model.pk),
    }
    return page(request, "admin/registry/quality/model.html", f"Quality of {model}", context)


def _upload(model: Model, given: dict[str, Any], by: str) -> str:
    if file := given["file"]:
        files = [Incoming(file.name, Path(file.temporary_file_path()))]
        made = test_sets.upload_test_set(model, given["name"], files, by=by)
    else:
        made = test_sets.from_captured(model, given["name"], _CAPTURED, by=by)
    return f"'{made.name}' has {made.size:,} examples, {made.labelled:,} of them with a label."


def evaluation_page(request: HttpRequest, model: Model) -> HttpResponse:
    """Without a number, it shows the latest evaluation of `?version=`."""
    found, given = Evaluation.objects.filter(job__version__model=model), request.GET
    if is_number(number := given.get("evaluation", "")):
        found = found.filter(pk=int(number))
    elif is_number(number := given.get("version", "")):
        found = found.filter(job__version__number=int(number), replayed=None)
    if not (pk := found.values_list("pk", flat=True).first()):
        raise Http404
    context = {"model": model, **board_context(request, "evaluation", pk)}
    return page(request, "admin/registry/quality/evaluation.html", f"Evaluation {pk}", context)


def to_evaluation(evaluation: Evaluation) -> HttpResponse:
    url = reverse("admin:registry_model_evaluation", args=[evaluation.job.version.model_id])
    return redirect(f"{url}?evaluation={evaluation.pk}")
