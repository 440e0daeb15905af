"""The page that pulls a model from Hugging Face."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from registry.admin.base import StyledForm, add_refusal, page, who
from registry.admin.model_pages.provenance import ProvenanceForm
from registry.admin.model_pages.taken_names import question_for
from registry.errors import Rejected
from registry.importers import hub_links
from registry.importers.checkpoints import WEIGHT_FORMATS
from registry.importers.formats import GGUF, ONNX
from registry.models import Model, Version
from registry.services.pulls import pull_version


class PullForm(StyledForm):
    source = forms.CharField(
        label="Repository",
        help_text="Its id, such as HuggingFaceTB/SmolLM2-135M-Instruct, or a link to its page or "
        "to one of its files.",
    )
    name = forms.CharField(
        label="Model name",
        required=False,
        help_text="The name that clients call; by default, the repository's id. If the model "
        "exists, this adds a version to it.",
    )
    revision = forms.CharField(
        required=False, max_length=200, help_text="A branch, tag or commit; by default, the latest."
    )
    file = forms.CharField(
        required=False, help_text="To choose among several .gguf, .onnx or .xml files."
    )
    weight_format = forms.ChoiceField(
        required=False,
        choices=[("", "Automatic"), *((name, name) for name in WEIGHT_FORMATS)],
        help_text="For converting safetensors. Automatic takes ready-made files if there are any; "
        "otherwise int8 for a language model and fp16 for the rest.",
    )


def pull_page(request: HttpRequest) -> HttpResponse:
    posted = request.POST if request.method == "POST" else None
    form, question = PullForm(posted, initial=_initial(request.GET.dict())), None
    about = ProvenanceForm(posted)
    if form.is_valid() and about.is_valid():
        values = form.cleaned_data
        try:
            name = values["name"] or hub_links.parse(values["source"]).repository
            question = question_for(request, name)
            if not question or request.POST.get("add_to") == name:
                upload = pull_version(by=who(request), provenance=about.provenance, **values)
                if not upload.created:
                    messages.info(
                        request, "The latest version is this revision, so none was added."
                    )
                return redirect("admin:registry_model_change", upload.version.model_id)
        except Rejected as error:
            add_refusal(form, error)
    context = {"form": form, "about": about, "question": question, "opts": Model._meta}
    return page(request, "admin/registry/model/pull.html", "Pull from Hugging Face", context)


def _initial(query: dict[str, str]) -> dict[str, str]:
    """Starts from the options of the model's last pull, so that the same file is fetched."""
    name, source = (query.get(key, "").replace("\0", "") for key in ("name", "source"))
    last = Version.objects.filter(model__name=name, source=source).first() if source else None
    if last is None:
        return query
    options: dict[str, str] | None = last.import_options
    if options is None:  # Release 0.1.0 recorded none, but the file that it fetched is known.
        options = {"file": last.entry} if last.format in (GGUF, ONNX) else {}
    return options | query
