import json

import msgspec
import pytest
from django.urls import reverse

from registry import snapshots
from registry.contract.specs import ModelInfo, Signature
from registry.errors import BadSetting, Rejected
from registry.models import Job, Model
from registry.models.model import FOR_PIPELINES
from registry.pipelines.definition import Definition
from registry.reports.status import Fleet
from registry.services import jobs, models, releases, versions
from registry.services.keys import create_key
from registry.services.pipelines import save_pipeline
from tests.ovms.files import node, pipeline
from tests.registry.conftest import INFO, MARKUP, pass_job

ONE = pipeline(node("a", "m", x="request.x"), y="a.y")
TWO = pipeline(node("a", "m", x="request.x"), node("b", "m", x="a.y"), y="b.y")


def save(definition, name="p"):
    return save_pipeline(name=name, definition=msgspec.convert(definition, Definition), by="test")


def route(name="p"):
    return snapshots.build_snapshot().routes[name]


def upload_with_another_input(upload, amount):
    job = jobs.claim(upload(amount).job.pk, worker="test")
    signature = Signature(INFO.signature.outputs, INFO.signature.outputs)
    jobs.succeed(job, settings=job.version.model.settings, info=ModelInfo(signature=signature))


def test_each_definition_is_a_version_that_can_be_rolled_back(upload):
    upload(passes=True)
    assert [save(each).number for each in (ONE, ONE, TWO)] == [1, 1, 2]
    releases.roll_back(Model.objects.get(name="p"), by="test")
    assert len(route().specs[1].info.pipeline.definition.nodes) == 1
    models.update_model(Model.objects.get(name="p"), by="test", timeout_seconds=5)
    assert route().specs[1].source.settings.timeout_seconds == 5 and not route().held
    assert not Job.objects.filter(version__model__name="p").exists()


def test_it_is_checked_again_when_a_model_under_it_changes(upload):
    model = upload(passes=True).version.model
    save(ONE)
    save(TWO)
    upload_with_another_input(upload, 2)
    assert "goes on calling version 1 of 'm'" in route().specs[2].info.warning
    assert sorted(route("m").specs) == [1, 2] and "'m' takes y" in route().absent[1].reason
    versions.delete_version(model.versions.get(number=1), by="test")
    assert not route().specs and "'m' takes y" in route().absent[2].reason
    assert Fleet().model_status(Model.objects.get(name="p")).status == "failed"
    upload(3, passes=True)
    assert [*route().specs] == [2]
    models.delete_model(model, by="test")
    assert "does not exist" in route().absent[2].reason


def test_a_version_that_a_pipeline_names_stays_loaded(upload):
    first = upload(passes=True).version
    upload(2, passes=True)
    models.update_model(first.model, by="test", nireq=2)
    save(pipeline(node("a", "m", keys={"version": 1}, x="request.x"), y="a.y"))
    for job in Job.objects.unfinished():
        pass_job(job)
    assert sorted(route("m").specs) == [1, 2] and not route("m").held
    with pytest.raises(Rejected, match="A pipeline calls"):
        versions.delete_version(first, by="test")


def test_what_cannot_be_a_node_or_a_name_is_refused(upload):
    upload(passes=True)
    save(ONE)
    models.create_model(name="memory", stateful=True, by="test")
    upload(name="memory", passes=True)
    for callee, fault in {
        "custom x": "config file",
        "p": "pipeline too",
        "memory": "stateful",
    }.items():
        with pytest.raises(Rejected, match=fault):
            save(pipeline(node("a", callee, x="request.x"), y="a.y"), name="q")
    with pytest.raises(Rejected, match="model with files"):
        save(ONE, name="m")
    with pytest.raises(Rejected, match="takes no files"):
        upload(name="p")
    assert not Model.objects.filter(name="q").exists()


def test_a_pipeline_refuses_the_settings_that_only_a_model_has(upload, admin_client):
    upload(passes=True)
    pk = save(ONE).model_id

    def patch(**settings):
        return admin_client.patch("/api/models/p/", settings, "application/json")

    foreign = {"nireq": 2, "target_device": "GPU", "load_on_demand": True, "kind": "generation"}
    for field, value in foreign.items():
        refused = patch(**{field: value})
        assert (refused.status_code, f"takes no {field}" in refused.text) == (400, True)
    assert patch(nireq=0, max_queue_size=7).json()["max_queue_size"] == 7
    form = admin_client.get(f"/admin/registry/model/{pk}/change/").context["adminform"]
    assert {name for _, each in form.fieldsets for name in each["fields"]} == set(FOR_PIPELINES)
    page = admin_client.post(f"/admin/registry/model/{pk}/unload-first/", follow=True)
    assert "takes no unload_first" in page.text

    models.create_model(name="q", stateful=True, by="test")
    with pytest.raises(BadSetting, match="takes no stateful"):
        save(ONE, name="q")


def test_a_stateful_model_is_neither_split_nor_unloaded_when_idle(upload):
    model = models.create_model(name="m", stateful=True, by="test")
    upload(1, passes=True)
    upload(2, passes=True)
    with pytest.raises(Rejected, match="split a sequence"):
        releases.set_alias(model, "default", {"1": 1, "2": 1}, by="test")
    with pytest.raises(Rejected, match="on demand"):
        models.update_model(model, by="test", load_on_demand=True)


def test_a_limited_key_cannot_reach_other_models_through_a_pipeline(upload, client):
    upload(passes=True)
    for covered, status in ((["p"], 403), (["m"], 403), (["p", "m"], 200)):
        _, key = create_key(name="k", scopes=["manage"], model_names=covered, by="test")
        headers = {"Authorization": f"Bearer {key}"}
        reply = client.put("/api/pipelines/p/", ONE, "application/json", headers=headers)
        assert reply.status_code == status
    assert reply.json()["pipeline"] == ONE and reply.json()["state"] == "ready"


def test_the_admin_offers_a_start_that_works_and_draws_before_it_saves(upload, admin_client):
    upload(passes=True)
    url = reverse("admin:registry_model_pipeline")
    start = admin_client.get(url).context["form"]["definition"].value()
    drawn = admin_client.post(url, {"definition": start.replace("first", MARKUP), "draw": ""})
    assert "<svg" in drawn.text and MARKUP not in drawn.text
    for text, fault in (("{\n,", "line 2"), (json.dumps(TWO).replace('"m"', '"z"'), "not exist")):
        assert fault in admin_client.post(url, {"name": "p", "definition": text}).text
    assert not Model.objects.filter(name="p").exists()
    page = admin_client.post(url, {"name": "p", "definition": start}, follow=True)
    assert "vino-graph" in page.text and "Edit the pipeline" in page.text
    again = admin_client.get(url, {"name": "p"}).context["form"]["definition"].value()
    assert again == start
