"""A model's page for tuning: the form that starts a tuning, and a tuning's live results."""

from typing import Any

import msgspec
from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from registry.admin.base import StyledForm, board_context, is_number, page, refusal_as_message, who
from registry.contract.specs import ModelInfo
from registry.errors import BadSetting, Rejected
from registry.models import Model, Tuning
from registry.services import tunings
from registry.tuning.options import make_options
from registry.tuning.records import LATENCY, THROUGHPUT

_LISTED = 10


class TuneForm(StyledForm):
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
        help_text="Concurrent clients.",
    )
    budget_seconds = forms.IntegerField(
        label="Time budget (s)",
        required=False,
        help_text="Roughly how long the tuning takes.",
    )
    tokens = forms.IntegerField(required=False, help_text="The length of each text or prompt.")
    shape = forms.CharField(
        label="Input shape",
        required=False,
        help_text='The shape that you send. For several inputs, {"name":"(1,8)"}.',
    )

    def __init__(self, data: Any, info: ModelInfo) -> None:
        super().__init__(data)
        defaults = make_options(info)
        shapes = {name: f"({','.join(map(str, sizes))})" for name, sizes in defaults.shapes.items()}
        same_shape = len(set(shapes.values())) == 1
        text = next(iter(shapes.values())) if same_shape else msgspec.json.encode(shapes).decode()
        self.fields["shape"].widget.attrs["placeholder"] = text
        self.fields["tokens"].widget.attrs["placeholder"] = defaults.tokens
        self.fields["budget_seconds"].widget.attrs["placeholder"] = defaults.budget_seconds
        fixed = all(size.fixed for spec in info.signature.inputs for size in spec.shape or ())
        if not info.context_length:
            del self.fields["tokens"]
        if info.context_length or fixed:
            del self.fields["shape"]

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
    all_tunings = Tuning.objects.filter(job__version__model=model).select_related("job__version")
    shown = all_tunings.first()
    if number := request.GET.get("tuning"):
        shown = all_tunings.filter(pk=int(number)).first() if is_number(number) else None
        if not shown:
            raise Http404
    if shown and request.POST.keys() & {"apply", "stop"}:
        return _stop_or_apply(request, model, shown)

    context: dict[str, Any] = {"model": model, "shown": shown, "tunings": all_tunings[:_LISTED]}
    try:
        info = tunings.tunable_version(model).info
        assert info
        context["form"] = form = TuneForm(request.POST if posted else None, info)
        if form.is_valid():
            return _redirect_to(
                model, tunings.start_tuning(model, by=who(request), **form.cleaned_data)
            )
    except BadSetting as error:
        form.add_error(error.field, str(error))
    except Rejected as error:
        context["refusal"] = str(error)
    if shown:
        context |= board_context(request, "tuning", shown.pk)
    return page(request, "admin/registry/model/tune.html", f"Tune {model}", context)


def _stop_or_apply(request: HttpRequest, model: Model, tuning: Tuning) -> HttpResponse:
    with refusal_as_message(request):
        if "stop" in request.POST:
            tunings.stop_tuning(tuning, by=who(request))
        else:
            tunings.apply_tuning(tuning, by=who(request))
            messages.success(request, "The winner's settings are saved.")
            return redirect("admin:registry_model_change", model.pk)  # That page shows the reload.
    return _redirect_to(model, tuning)


def _redirect_to(model: Model, tuning: Tuning) -> HttpResponse:
    return redirect(f"{reverse('admin:registry_model_tune', args=[model.pk])}?tuning={tuning.pk}")
