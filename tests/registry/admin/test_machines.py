"""What the admin and the API show of replicas and workers."""

from datetime import timedelta

import pytest
from django.utils import timezone

from registry.models import Worker
from registry.services import jobs, processes
from tests.registry.conftest import MARKUP, report

PAGE = "/admin/registry/replica/"


def test_the_page_lists_devices_workers_and_replicas_as_text(admin_client, upload):
    version = upload(passes=True).version
    report(MARKUP, version, state="serving", device="GPU.1", memory=3 << 20, from_cache=True)
    report("broken", version, state="failed", error=MARKUP)
    processes.beat(Worker, MARKUP, devices={"CPU": MARKUP, "NPU": MARKUP})
    jobs.claim(upload(2).job.pk, worker=MARKUP)
    page = admin_client.get(PAGE).text
    assert MARKUP not in page
    for words in ("GPU.1", "3.0 MiB of a budget of 1.0 GiB", "compile cache", "m version 2", "NPU"):
        assert words in page
    assert "No worker is running" not in page


def test_heartbeats_tell_live_from_lost_and_stopped(admin_client):
    for name, seconds in {"a": 0, "b": 60, "c": 0, "d": 600}.items():
        processes.beat(Worker, name, devices={"CPU": "a CPU"})
        Worker.objects.filter(name=name).update(seen_at=timezone.now() - timedelta(seconds=seconds))
    processes.leave(Worker, "c")
    listed = admin_client.get("/api/workers/").json()["results"]
    assert [worker["status"] for worker in listed] == ["live", "lost", "stopped"]


@pytest.mark.parametrize(
    ("states", "status", "devices"),
    [
        (["serving", "serving"], "serving", ["GPU.0", "GPU.1"]),
        (["standby", "serving"], "serving", ["GPU.1"]),
        (["standby", "standby"], "standby", []),
        (["failed", "serving"], "failed", ["GPU.1"]),
    ],
)
def test_a_model_shows_where_it_really_runs(admin_client, upload, states, status, devices):
    version = upload(passes=True).version
    for number, state in enumerate(states):
        report(str(number), version, state=state, device=f"GPU.{number}")
    for route in ("/api/models/m/", "/api/models/m/versions/1/"):
        body = admin_client.get(route).json()
        assert (body["status"], body["devices"]) == (status, devices)


def test_a_crowded_swap_offers_to_unload_first(admin_client, upload):
    version = upload(passes=True).version
    report("r", version, state="crowded", error="The two do not fit.")
    model = f"/admin/registry/model/{version.model_id}"
    assert f"{model}/unload-first/" in admin_client.get(f"{model}/change/").text
    admin_client.post(f"{model}/unload-first/")
    assert admin_client.get("/api/models/m/").json()["unload_first"]
    assert f"{model}/unload-first/" not in admin_client.get(f"{model}/change/").text


def test_the_page_needs_the_permission_to_view_replicas(client, django_user_model):
    client.force_login(django_user_model.objects.create_user("guest", is_staff=True))
    assert [client.get(url).status_code for url in (PAGE, "/api/replicas/")] == [403, 403]
