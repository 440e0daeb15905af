"""People give shares as percentages here. The API takes them from 0 to 1."""

import json
import math
from typing import Any

from django import forms

from registry.admin.base import StyledForm
from registry.contract.optimizations import Limits
from registry.contract.rollouts import Options
from registry.models import Model

_USUAL = Options()


class PercentField(forms.FloatField):
    def __init__(self, label: str, help_text: str = "", **options: Any) -> None:
        super().__init__(
            label=f"{label} (%)", help_text=help_text, min_value=0, max_value=100, **options
        )

    def prepare_value(self, value: Any) -> Any:
        return f"{value * 100:.10g}" if isinstance(value, int | float) else value

    def clean(self, value: Any) -> float | None:
        return None if (percent := super().clean(value)) is None else round(percent / 100, 10)


def _versions(numbers: list[int]) -> forms.TypedChoiceField:
    choices = [(number, f"Version {number}") for number in numbers]
    return forms.TypedChoiceField(choices=choices, coerce=int, widget=_select())


def _test_sets(model: Model, *first: tuple[str, str]) -> forms.ChoiceField:
    choices = [*first, *model.test_sets.values_list("name", "name")]
    return forms.ChoiceField(choices=choices, required=not first, widget=_select())


def _select() -> forms.Select:
    return forms.Select({"class": "vino-input"})


def checked_numbers(model: Model) -> list[int]:
    return [each.number for each in model.versions.all() if each.check_state == "ready"]


class UploadForm(StyledForm):
    name = forms.CharField(initial="golden", help_text="It replaces a test set of the same name.")
    file = forms.FileField(
        required=False,
        allow_empty_file=True,
        help_text="A CSV with a column named label, JSON Lines, an .npz, or a zip of images in "
        "folders named by label. With no file, the latest captured requests are taken.",
    )


class GateForm(StyledForm):
    min_accuracy = PercentField("Least accuracy", required=False)
    max_accuracy_drop = PercentField(
        "Most accuracy lost", "Against the live version.", required=False
    )
    min_agreement = PercentField("Least agreement", "With the live version.", required=False)

    def __init__(self, data: Any, model: Model) -> None:
        super().__init__(data, initial=model.gate, prefix="gate")
        self.fields = {"test_set": _test_sets(model, ("", "No gate")), **self.fields}

    def gate(self) -> dict[str, Any] | None:
        given = {name: value for name, value in self.cleaned_data.items() if value is not None}
        return given if given["test_set"] else None


class EvaluateForm(StyledForm):
    def __init__(self, data: Any, model: Model) -> None:
        super().__init__(data, prefix="evaluate")
        self.fields |= {"version": _versions(checked_numbers(model)), "test_set": _test_sets(model)}


class OptimizeForm(StyledForm):
    max_drop = PercentField(
        "Most drop", "In agreement with the original, and in accuracy.", initial=Limits().max_drop
    )
    min_speedup = forms.FloatField(
        label="Least speed", initial=Limits().min_speedup, help_text="Times the original's."
    )

    def __init__(self, data: Any, model: Model) -> None:
        first = {
            "version": min(model.plan().live, default=None),
            "test_set": model.test_sets.values_list("name", flat=True).first(),
        }
        super().__init__(data, initial=first)
        optimized = model.optimized_numbers()
        self.fields = {
            "version": _versions([n for n in checked_numbers(model) if n not in optimized]),
            "test_set": _test_sets(model, ("", "The captured requests")),
            **self.fields,
        }


class RolloutForm(StyledForm):
    steps = forms.CharField(
        label="Steps (%)",
        initial=", ".join(f"{step:g}" for step in _USUAL.steps),
        help_text="Its share of the traffic.",
    )
    step_seconds = forms.FloatField(
        label="Seconds in a step", initial=int(_USUAL.step_seconds), help_text="At least."
    )
    min_requests = forms.IntegerField(
        label="Requests in a step", initial=_USUAL.min_requests, help_text="At least."
    )
    min_agreement = PercentField(
        "Least agreement", "With the live version.", initial=_USUAL.min_agreement
    )
    max_error_rate = PercentField(
        "Most errors", "Above the live version's.", initial=_USUAL.max_error_rate
    )
    max_p95_ratio = forms.FloatField(
        label="Most p95", initial=_USUAL.max_p95_ratio, help_text="Times the live version's."
    )

    def __init__(self, data: Any, numbers: list[int], chosen: str) -> None:
        super().__init__(data, initial={"version": chosen})
        self.fields = {"version": _versions(numbers), **self.fields}

    def clean_steps(self) -> list[float]:
        words = self.cleaned_data["steps"].replace("%", " ").replace(",", " ").replace(";", " ")
        try:
            return [float(word) for word in words.split()]
        except ValueError:
            raise forms.ValidationError("Write the percentages as 5, 25, 100.") from None


class ShadowForm(StyledForm):
    percent = forms.FloatField(label="Share of requests (%)", initial=100)

    def __init__(self, data: Any, numbers: list[int], chosen: str) -> None:
        super().__init__(data, initial={"version": chosen}, prefix="shadow")
        self.fields = {"version": _versions(numbers), **self.fields}


class ReplayForm(StyledForm):
    def __init__(self, data: Any, model: Model) -> None:
        super().__init__(data)
        self.fields["version"] = _versions(checked_numbers(model))


class ExampleForm(StyledForm):
    name = forms.CharField(label="Test set", initial="captured", help_text="A new one is created.")
    expected = forms.CharField(
        required=False, help_text="A label, a class's index, a text, or values as JSON."
    )

    def clean_expected(self) -> object:
        text = self.cleaned_data["expected"]
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            return text or None
        return text if isinstance(value, float) and not math.isfinite(value) else value


class WebhookForm(StyledForm):
    url = forms.CharField(label="Address", required=False, help_text="Empty switches it off.")
