"""Keeps a form that was opened before someone else's change from undoing that change.

A hidden field carries the values that the form first showed. On submission, they are compared
with the submitted values and with the values that are now stored.
"""

import json
from collections.abc import Mapping
from typing import Any

from django import forms
from django.core import signing
from django.http import QueryDict
from django.utils.html import format_html
from django.utils.text import Truncator

from registry.errors import Rejected

_FIELD = "shown_values"


class Shown:
    """The values that a page showed, by name. In a template, it renders as the hidden field."""

    def __init__(self, posted: Mapping[str, Any], now: Mapping[str, Any]) -> None:
        self.was_posted = _FIELD in posted
        self.values = _read(posted[_FIELD]) if self.was_posted else dict(now)

    def __str__(self) -> str:
        # The signature lets `_read` rely on the shape of the data.
        signed = signing.dumps(self.values, salt=_FIELD, compress=True)
        return format_html('<input type="hidden" name="{}" value="{}">', _FIELD, signed)

    def check(self, name: str, now: str | None) -> None:
        """Raises `Rejected` if the value has changed since it was shown. Resubmitting then passes.

        `now` is None if the thing no longer exists. Call this inside the `change()` that writes.
        """
        if self.was_posted and self.values.get(name) != now:
            self.values[name] = now
            raise Rejected(_conflict(name, now))


class MergingForm(forms.BaseForm):
    """Saves only the fields that the user edited, and refuses any that someone else edited too.

    Its initial values must be what is stored now.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for each in self:  # Makes `changed_data` compare with the stored values.
            each.field.show_hidden_initial = False
        stored = {each.name: _initial(each) for each in self if not each.field.disabled}
        earlier = Shown(self.data, stored)
        self.shown = Shown({}, stored)  # If the form is refused, it shows the current values.
        self._conflicts: list[str] = []
        if not earlier.was_posted:
            return
        data = QueryDict(mutable=True)
        data.update(self.data)
        for name, now in stored.items():
            field, was = self[name], earlier.values.get(name)
            if name in earlier.values and _submitted_equals(field, was):
                data.setlist(name, _texts(now))
            elif _texts(was) != _texts(now) and not _submitted_equals(field, now):
                self._conflicts.append(name)
        self.data = data

    def full_clean(self) -> None:
        super().full_clean()
        for name in self._conflicts:
            self.add_error(name, _conflict("this", _display(self[name])))


def _read(signed: str) -> dict[str, Any]:
    try:
        return dict(signing.loads(signed, salt=_FIELD))
    except signing.BadSignature:
        return {}  # Nothing is known to be unchanged, so every difference is a conflict.


def _conflict(name: str, now: str | None) -> str:
    state = "It no longer exists" if now is None else f"It is now {now}"
    return (
        f"Someone changed {name} after you opened this page. {state}. "
        "Send the form again to replace their change with yours."
    )


def _initial(field: forms.BoundField) -> Any:
    """The stored value as the widget gets it, in JSON's types."""
    return json.loads(json.dumps(field.field.prepare_value(field.initial), default=str))


def _texts(value: Any) -> list[str]:
    """A value as a browser would send it."""
    if isinstance(value, list):
        return sorted(map(str, value))
    return ["" if value is None else str(value)]


def _submitted_equals(field: forms.BoundField, value: Any) -> bool:
    if isinstance(value, str) and isinstance(field.data, str):
        # Browsers send every line end as CRLF.
        return value.replace("\r\n", "\n") == field.data.replace("\r\n", "\n")
    return not field.field.has_changed(value, field.data)


def _display(field: forms.BoundField) -> str:
    value = _initial(field)
    if isinstance(value, bool):
        return "on" if value else "off"
    labels = {str(key): str(label) for key, label in getattr(field.field, "choices", ())}
    text = ", ".join(labels.get(each, each) for each in _texts(value) if each)
    return f"“{Truncator(text).chars(500)}”" if text else "empty"
