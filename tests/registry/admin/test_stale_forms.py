"""Each kind of field of a form that comes back after someone else's change."""

import re

import pytest
from django.http import QueryDict
from django.utils.http import urlencode

from registry.admin.model_pages.forms import SettingsForm
from registry.admin.stale import MergingForm
from registry.models import Model

THEIRS = {
    "enabled": False,
    "require_promotion": True,
    "normalize_embeddings": False,
    "description": "two\nlines",
    "chat_template": " {{ messages }}\n",
    "timeout_seconds": 7,
    "plugin_config": {"NUM_STREAMS": "2"},
    "model_version_policy": {"all": {}},
}


class Form(MergingForm, SettingsForm):
    pass


def opened():
    """What a browser sends for the form as it is now, if nothing is edited."""
    form = Form(instance=Model.objects.get())
    sent = {
        field.name: str(field.value()).replace("\n", "\r\n")
        for field in form
        if field.value() is not None and (field.value() or field.widget_type != "checkbox")
    }
    return sent | {"shown_values": re.search(r'value="(.*)"', str(form.shown))[1]}


def returned(sent, **edits):
    return Form(QueryDict(urlencode(sent | edits)), instance=Model.objects.get())


@pytest.fixture(autouse=True)
def model(db):
    return Model.objects.create(name="m")


@pytest.mark.parametrize("reverting", [False, True])
def test_only_the_edited_field_counts_as_changed(model, reverting):
    defaults = {name: getattr(model, name) for name in THEIRS}
    first, then = (THEIRS, defaults) if reverting else (defaults, THEIRS)
    Model.objects.update(**first)
    sent = opened()
    Model.objects.update(**then)
    form = returned(sent, max_queue_size="9")
    assert (form.errors, form.changed_data) == ({}, ["max_queue_size"])
    assert {name: getattr(form.instance, name) for name in then} == then


def test_the_same_edit_by_both_is_no_conflict():
    sent = opened()
    Model.objects.update(timeout_seconds=7)
    assert returned(sent, timeout_seconds="7").is_valid()
    assert "It is now “7" in returned(sent, timeout_seconds="8").errors["timeout_seconds"][0]


def test_a_form_whose_hidden_field_is_damaged_undoes_nothing():
    sent = opened()
    Model.objects.update(enabled=False)
    assert "It is now off" in returned(sent, shown_values="damaged").errors["enabled"][0]
