"""What follows from a setting's one declaration."""

from dataclasses import replace

import pytest
from django.core.management import call_command

from registry.admin.model_pages import sections
from registry.contract.serving import DECLARATIONS
from registry.models import Model, columns
from registry.services import models


def test_a_new_choice_is_taken_everywhere_and_needs_no_migration(admin_client, monkeypatch):
    def patch():
        return admin_client.patch("/api/models/m/", {"kind": "toy"}, "application/json")

    model = models.create_model(name="m", by="test")
    assert patch().status_code == 400
    monkeypatch.setitem(
        DECLARATIONS, "kind", replace(DECLARATIONS["kind"], choices=lambda: ["toy"])
    )
    assert patch().json()["kind"] == "toy"
    page = admin_client.get(f"/admin/registry/model/{model.pk}/change/")
    assert '<option value="toy" selected>' in page.text
    call_command("makemigrations", "--check", "--dry-run", verbosity=0)


def test_a_kind_that_no_setting_names_gets_the_settings_of_every_kind():
    assert sections.names(["toy"]) == [
        *("enabled", "description", "capture_percent", "kind"),
        *("model_version_policy", "require_promotion", "keep_previous", "gate"),
        *("target_device", "plugin_config", "allow_cache"),
        *("load_on_demand", "idle_unload_seconds", "unload_first"),
        *("max_queue_size", "timeout_seconds"),
    ]


@pytest.mark.parametrize(("name", "annotation"), [("max_batch_size", int), ("pooling", str)])
def test_a_setting_can_give_its_default_to_the_database(monkeypatch, name, annotation):
    monkeypatch.setitem(DECLARATIONS, name, replace(DECLARATIONS[name], db_default=True))
    assert columns._column(name, annotation).db_default == getattr(Model(), name)
