"""A model's page for tuning: the form, and one tuning as it goes."""

from typing import Any

import msgspec
from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from registry.admin.base import board_context, page, who
from registry.admin.boards import TuningBoard
from registry.contract.specs import ModelInfo
from registry.errors import BadSetting, Rejected
from registry.models import Model, Tuning
from registry.services import tunings
from registry.tuning.options import make_options
from registry.tuning.records import LATENCY, THROUGHPUT

_LISTED = 10


class TuneForm(forms.Form):
    goal = forms.ChoiceField(
        choices=[(LATENCY, "Lowest latency"), (THROUGHPUT, "Most throughput")],
        widget=forms.Select({"x-model.fill": "goal"}),
    )
    p99_ms = forms.FloatField(
        label="p99 limit (ms)",
        required=False,
        widget=forms.NumberInput({"placeholder": "None", ":disabled": "goal === 'latency'"}),
        help_text="For throughput.",
    )
    clients = forms.IntegerField(
        required=False,
        widget=forms.NumberInput({":placeholder": "goal === 'latency' ? 1 : 'Up to 64'"}),
        help_text="Callers at once.",
    )
    budget_seconds = forms.IntegerField(
        label="Time budget (s)",
        required=False,
        help_text="About how long it takes.",
    )
    tokens = forms.IntegerField(required=False, help_text="In each text or prompt.")
    shape = forms.CharField(
        label="Input shape",
        required=False,
        help_text='What you send. For several inputs, {"name":"(1,8)"}.',
    )

    def __init__(self, data: Any, info: ModelInfo) -> None:
        super().__init__(data)
        usual = make_options(info)
        shapes = {name: f"({','.join(map(str, sizes))})" for name, sizes in usual.shapes.items()}
        alike = len(set(shapes.values())) == 1
        text = next(iter(shapes.values())) if alike else msgspec.json.encode(shapes).decode()
        self.fields["shape"].widget.attrs["placeholder"] = text
        self.fields["tokens"].widget.attrs["placeholder"] = usual.tokens
        self.fields["budget_seconds"].widget.attrs["placeholder"] = usual.budget_seconds
        fixed = all(size.fixed for spec in info.signature.inputs for size in spec.shape or ())
        if not info.context_length:
            del self.fields["tokens"]
        if info.context_length or fixed:
            del self.fields["shape"]
        for field in self.fields.values():
            field.widget.attrs |= {"class": "vino-input", "autocomplete": "off"}

    def clean_shape(self) -> object:
        text = self.cleaned_data["shape"]
        try:
            return msgspec.json.decode(text) if text.startswith("{") else text
        except (msgspec.DecodeError, RecursionError) as error:
            raise forms.ValidationError(f"This is not JSON: {error}") from None


def tuning_page(request: HttpRequest, model: Model) -> HttpResponse:
    posted = request.method == "POST"
    if posted and not request.user.has_perm("registry.change_model"):
        raise PermissionDenied
    every = Tuning.objects.filter(job__version__model=model).select_related("job__version")
    shown = every.first()
    if number := request.GET.get("tuning"):
        valid = number.isascii() and number.isdecimal() and len(number) <= 18
        if not (shown := every.filter(pk=int(number)).first() if valid else None):
            raise Http404
    if shown and request.POST.keys() & {"apply", "stop"}:
        return _act(request, model, shown)

    context: dict[str, Any] = {"model": model, "shown": shown, "tunings": every[:_LISTED]}
    try:
        info = tunings.tunable_version(model).info
        assert info
        context["form"] = form = TuneForm(request.POST if posted else None, info)
        if form.is_valid():
            return _show(model, tunings.start_tuning(model, by=who(request), **form.cleaned_data))
    except BadSetting as error:
        form.add_error(error.field, str(error))
    except Rejected as error:
        context["refusal"] = str(error)
    if shown:
        context |= board_context(request, TuningBoard, shown.pk)
    return page(request, "admin/registry/model/tune.html", f"Tune {model}", context)


def _act(request: HttpRequest, model: Model, tuning: Tuning) -> HttpResponse:
    try:
        if "stop" in request.POST:
            tunings.stop_tuning(tuning, by=who(request))
        else:
            tunings.apply_tuning(tuning, by=who(request))
            messages.success(request, "The winner's settings are saved.")
            return redirect("admin:registry_model_change", model.pk)  # It shows the reload.
    except Rejected as error:
        messages.error(request, str(error))
    return _show(model, tuning)


def _show(model: Model, tuning: Tuning) -> HttpResponse:
    return redirect(f"{reverse('admin:registry_model_tune', args=[model.pk])}?tuning={tuning.pk}")
