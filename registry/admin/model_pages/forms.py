"""The settings form. It takes settings as people type them, without JSON's quotes."""

import json
from typing import Any

import msgspec
from django import forms
from unfold.widgets import UnfoldAdminTextareaWidget, UnfoldAdminTextInputWidget

from registry import policy
from registry.admin.base import add_refusal
from registry.contract.serving import Settings
from registry.errors import BadSetting
from registry.models import Model
from registry.models.model import EDITABLE


class JsonTextField(forms.CharField):
    """A JSON column, edited as one line of text."""

    def __init__(self, *, encoder: Any = None, decoder: Any = None, **options: Any) -> None:
        super().__init__(**options | {"widget": UnfoldAdminTextInputWidget})
        self.validators = []  # CharField's validators expect text, but get the parsed value.

    def to_python(self, value: Any) -> Any:
        if not isinstance(value, str | None):
            return value  # A disabled field is given what is stored.
        try:
            return self.parse(super().to_python(value) or "")
        except msgspec.DecodeError as error:
            raise forms.ValidationError(f"This is not valid JSON: {error}.") from None
        except (ValueError, RecursionError) as error:
            raise forms.ValidationError(str(error)) from None

    def prepare_value(self, value: Any) -> str:
        return value if isinstance(value, str) else self.show(value)

    def has_changed(self, initial: Any, data: Any) -> bool:
        return self.prepare_value(initial) != (data or "").strip()

    def parse(self, text: str) -> Any:
        return msgspec.json.decode(text) if text.startswith("{") else text or None

    def show(self, value: Any) -> str:
        return json.dumps(value, ensure_ascii=False) if value else ""


class ObjectField(JsonTextField):
    def parse(self, text: str) -> Any:
        return msgspec.json.decode(text) if text else {}


class PolicyField(JsonTextField):
    def parse(self, text: str) -> Any:
        return policy.parse(text)

    def show(self, value: Any) -> str:
        return policy.describe(value) if value else ""


class MultilineField(forms.CharField):
    """Keeps white space, which matters in a chat template, but undoes the browser's CRLF."""

    def to_python(self, value: Any) -> str:
        return (value or "").replace("\r\n", "\n") if (value or "").strip() else ""


_NULL_BOOLEAN_CHOICES = [("unknown", "As the model does"), ("true", "Yes"), ("false", "No")]
_MULTILINE = [name for name, setting in EDITABLE.items() if setting.multiline]
_JSON = {
    field.name: JsonTextField if field.default is None else ObjectField
    for field in msgspec.structs.fields(Settings)
    if field.type is Any
}


class SettingsForm(forms.ModelForm):
    class Meta:
        model = Model
        fields = [*EDITABLE]
        field_classes = {
            **_JSON,
            **dict.fromkeys(_MULTILINE, MultilineField),
            "model_version_policy": PolicyField,
            "gate": JsonTextField,
        }
        widgets = {
            "description": UnfoldAdminTextareaWidget({"rows": 2}),
            **dict.fromkeys(
                _MULTILINE, UnfoldAdminTextareaWidget({"rows": 4, "spellcheck": "false"})
            ),
        }
        help_texts = {
            "model_version_policy": "Which ready versions to load: latest, latest 2, all, or "
            "numbers such as 1, 3. Versions that an alias names are loaded too."
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            if isinstance(field, forms.NullBooleanField):
                field.widget.choices = _NULL_BOOLEAN_CHOICES
        for name in self.fields.keys() & self.instance.file_fields:
            self.fields[name].disabled = True
            self.fields[name].help_text = "Set by the config file."

    def _post_clean(self) -> None:
        super()._post_clean()  # type: ignore[misc]
        if not self.errors:
            try:
                self.instance.validate()
            except BadSetting as error:
                add_refusal(self, error)
