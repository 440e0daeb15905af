"""Stopping a job, and retrying it afterwards."""

import pytest
from django.contrib.auth.models import Permission, User

from registry.importers import Incoming
from registry.models import AuditEntry, Job
from registry.reports.status import open_jobs
from registry.services import jobs
from registry.services.models import update_model
from registry.services.tunings import start_tuning
from registry.services.versions import add_version
from registry.snapshots import build_snapshot
from tests.registry.conftest import INFO, MARKUP, pass_job
from tests.registry.test_tunings import with_key


def served():
    return build_snapshot().routes["m"].specs


@pytest.mark.parametrize("running", [False, True])
@pytest.mark.parametrize("work", ["upload", "settings", "import"])
def test_a_stopped_job_leaves_what_serves_and_can_be_retried(upload, tmp_path, work, running):
    model, before = upload(passes=True).version.model, served()
    if work == "upload":
        upload(2)
    elif work == "settings":
        update_model(model, by="test", nireq=2)
    else:
        files = [Incoming(name, tmp_path / name) for name in ("config.json", "model.safetensors")]
        for name in ("config.json", "model.safetensors"):
            (tmp_path / name).write_text("{}")
        add_version(name="m", files=files, by="test")
    job = Job.objects.under_way().get()
    if running:
        job = jobs.claim(job.pk, worker="w")
    api, noun = with_key("publish"), "import" if work == "import" else "check"

    reply, entry = api.post(f"/api/jobs/{job.pk}/stop/").json(), AuditEntry.objects.first()
    assert (reply["state"], reply["error"]) == ("stopped", "Stopped by key 'publish{}'.")
    assert (entry.action, entry.details) == (f"stopped {noun}", {"job": job.pk})
    assert not jobs.claim(job.pk, worker="late") and not jobs.is_held(job)
    jobs.succeed(job, settings=job.version.model.settings, info=INFO)  # Its result comes too late.
    version = model.versions.first()
    assert version.state == ("ready" if work == "settings" else "failed")
    assert version.error == f"Its {noun} was stopped by {entry.by}."
    assert served() == before and not open_jobs()
    assert "has ended already" in api.post(f"/api/jobs/{job.pk}/stop/").json()["error"]

    again = api.post(f"/api/jobs/{job.pk}/retry/").json()
    assert (again["kind"], again["state"], model.versions.first().error) == (job.kind, "queued", "")
    if work != "import":
        pass_job(Job.objects.get(pk=again["id"]))
        assert served() != before


def test_stopping_a_check_that_a_later_one_replaces_does_not_fail_the_version(upload):
    version, job, _ = upload()
    jobs.claim(job.pk, worker="w")
    update_model(version.model, by="test", nireq=2)
    jobs.stop(job, by="test")
    assert version.model.versions.values_list("state", "error").get() == ("pending", "")


def test_stopping_a_tuning_takes_the_right_to_start_one(upload, client):
    model = upload(passes=True).version.model
    route = f"/api/jobs/{(pk := start_tuning(model, by='test').pk)}/stop/"
    publisher = User.objects.create_user("p", is_staff=True)
    publisher.user_permissions.set(
        Permission.objects.filter(codename__in=["view_job", "add_version"])
    )
    client.force_login(publisher)
    assert ">Stop<" not in client.get(f"/admin/registry/job/{pk}/change/").text
    assert client.post(f"/admin/registry/job/{pk}/stop/").status_code == 403
    assert with_key("publish").post(route).status_code == 403
    assert with_key("manage", model_names=["m"]).post(route).json()["state"] == "stopped"
    assert model.versions.values_list("state", "error").get() == ("ready", "")


def test_pages_offer_stop_and_then_retry_and_show_the_name_as_text(upload, admin_client):
    version, job, _ = upload()
    pages = (
        f"/admin/registry/job/{job.pk}/change/",
        f"/admin/registry/model/{version.model_id}/change/",
    )
    for page in (*pages, "/admin/"):
        assert f"/job/{job.pk}/stop/" in admin_client.get(page).text
    jobs.stop(job, by=MARKUP)
    for page in pages:
        text = admin_client.get(page).text
        assert f"/job/{job.pk}/retry/" in text and f"/job/{job.pk}/stop/" not in text
        assert "topped by &lt;img" in text and MARKUP not in text
    late = admin_client.post(f"/admin/registry/job/{job.pk}/stop/", follow=True)
    assert "has ended already" in late.text
