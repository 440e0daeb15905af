"""The page that uploads a version. Its script sends the files to the REST API."""

import json

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect

from registry.admin.base import page
from registry.admin.model_pages.provenance import ProvenanceForm
from registry.admin.model_pages.taken_names import question_for
from registry.errors import Rejected
from registry.importers.checkpoints import WEIGHT_FORMATS
from registry.models import Model


def upload_page(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        return _check_fields(request)
    name = request.GET.get("name", "")
    context = {
        "opts": Model._meta,
        "name": name,
        "about": ProvenanceForm(),
        "max_bytes": settings.MAX_UPLOAD_BYTES,
        "weight_formats": WEIGHT_FORMATS,
    }
    title = f"Upload a version of {name}" if name else "Upload a model"
    return page(request, "admin/registry/model/upload.html", title, context)


def _check_fields(request: HttpRequest) -> HttpResponse:
    """The script posts the fields alone, before it sends any file."""
    try:
        question = question_for(request, request.POST.get("name", ""))
    except Rejected as error:
        return JsonResponse({"error": str(error)})
    reply: dict[str, object] = {"question": question and question._asdict()}
    if not (about := ProvenanceForm(request.POST)).is_valid():
        name, errors = next(iter(about.errors.items()))
        return JsonResponse(reply | {"error": f"{name.capitalize()}: {errors[0]}"})
    given = about.provenance
    fields = {"tags": json.dumps(given.tags), "metrics": json.dumps(given.metrics)}
    return JsonResponse(reply | {"fields": fields | {"notes": given.notes or ""}})


def uploaded(request: HttpRequest) -> HttpResponse:
    """Redirects to the model's page. The upload script knows the model's name, but not its id."""
    model = get_object_or_404(Model, name=request.GET.get("name", ""))
    if "repeated" in request.GET:
        messages.info(request, "These are the latest version's files, so no version was added.")
    return redirect("admin:registry_model_change", model.pk)
