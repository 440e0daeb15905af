"""The page that pulls a model from Hugging Face."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from registry.admin.base import page, who
from registry.errors import Rejected
from registry.importers.checkpoints import WEIGHT_FORMATS
from registry.models import Model
from registry.services.pulls import pull_version


class PullForm(forms.Form):
    source = forms.CharField(
        label="Repository", help_text="Its id, such as HuggingFaceTB/SmolLM2-135M-Instruct."
    )
    name = forms.CharField(
        label="Model name",
        required=False,
        help_text="What clients call; by default, the repository's id. If the model exists, this "
        "adds a version to it.",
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

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            field.widget.attrs |= {"class": "vino-input", "autocomplete": "off"}


def pull_page(request: HttpRequest) -> HttpResponse:
    form = PullForm(request.POST if request.method == "POST" else None, initial=request.GET.dict())
    if form.is_valid():
        try:
            upload = pull_version(by=who(request), **form.cleaned_data)
        except Rejected as error:
            form.add_error(None, str(error))
        else:
            if not upload.created:
                messages.info(request, "The latest version is this revision, so none was added.")
            return redirect("admin:registry_model_change", upload.version.model_id)
    context = {"form": form, "opts": Model._meta}
    return page(request, "admin/registry/model/pull.html", "Pull from Hugging Face", context)
