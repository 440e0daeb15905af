"""A tuning's life in the registry, with its trials given."""

import pytest
from django.contrib.auth.models import Group, User
from rest_framework.test import APIClient

from registry.errors import Rejected
from registry.models import AuditEntry, Job, Model, Tuning
from registry.reports.status import Fleet
from registry.services import jobs
from registry.services.keys import create_key
from registry.services.models import update_model
from registry.services.tunings import apply_tuning, save_trials, start_tuning, stop_tuning
from registry.tuning.records import Point, Trial, Verdict
from tests.registry.conftest import MARKUP

WINNER = {"nireq": 2, "max_batch_size": 8}
TRIALS = [
    Trial(changes={}, points=(Point(1, 100, 9, 12), Point(2, 110, 18, 30))),
    Trial(changes={"plugin_config": {"NUM_STREAMS": MARKUP}}, error=MARKUP),
    Trial(changes=WINNER, points=(Point(1, 200, 4, 6),)),
]


@pytest.fixture
def model(upload):
    return upload(passes=True).version.model


@pytest.fixture
def won(model):
    tuning = start_tuning(model, by=MARKUP, goal="throughput", p99_ms=20)
    assert save_trials(jobs.claim(tuning.pk, worker=MARKUP), TRIALS, Verdict("Faster.", WINNER))
    return Tuning.objects.get()


def with_key(scope, **limits):
    secret = create_key(name=f"{scope}{limits}", scopes=[scope], by="test", **limits)[1]
    return APIClient(headers={"Authorization": f"Bearer {secret}"})


def page_of(model):
    return f"/admin/registry/model/{model.pk}/tune/"


def test_the_page_shows_the_trials_and_applies_the_winner_as_any_change(admin_client, model, won):
    text = admin_client.get(page_of(model)).text
    assert MARKUP not in text and text.count("<circle") == 3 and 'name="apply"' in text
    assert f"/admin/registry/job/{won.pk}/" in text
    admin_client.post(f"{page_of(model)}?tuning={won.pk}", {"apply": ""})
    assert Model.objects.values(*WINNER).get() == WINNER
    assert AuditEntry.objects.first().details["nireq"] == {"before": 0, "after": 2}
    assert Job.objects.unfinished().get().kind == "warm"
    text = admin_client.get(page_of(model)).text
    assert "has these settings now" in text and 'name="apply"' not in text


def test_the_form_starts_a_tuning_or_says_what_is_wrong(admin_client, model):
    wrong = admin_client.post(page_of(model), {"goal": "latency", "shape": '{"x": "(2,2)"}'})
    assert "takes [-1], not [2, 2]" in wrong.text
    started = admin_client.post(page_of(model), {"goal": "latency", "shape": "(7)"}, follow=True)
    assert "Waiting for a worker" in started.text
    assert Tuning.objects.get().order.shapes == {"x": (7,)}
    assert "is being tuned" in admin_client.post(page_of(model), {"goal": "latency"}).text


@pytest.mark.parametrize("change", ["settings", "version"])
def test_an_outdated_result_says_so_and_is_not_applied(admin_client, model, won, upload, change):
    if change == "settings":
        update_model(model, by="test", batch_size="2")
    else:
        upload(2, passes=True)
    reason = {"settings": "changed since: batch_size", "version": "no longer answers"}[change]
    assert reason in admin_client.get(page_of(model)).text
    with pytest.raises(Rejected, match=reason):
        apply_tuning(won, by="test")


def test_a_config_file_gets_its_keys_first_and_the_rest_is_applied(admin_client, model, won):
    Model.objects.update(file_fields=["nireq"])
    assert ">&quot;nireq&quot;: 2</pre>" in admin_client.get(page_of(model)).text
    with pytest.raises(Rejected, match='"nireq": 2'):
        apply_tuning(won, by="test")
    Model.objects.update(nireq=2)
    assert apply_tuning(won, by="test").applied


def test_a_tuning_leaves_its_version_alone(model):
    job = jobs.claim(start_tuning(model, by="test").pk, worker="w")
    assert Fleet().model_status(model).versions[0].status == "no server"
    jobs.fail(job, error="It crashed.")
    assert model.versions.values_list("state", "error").get() == ("ready", "")
    with pytest.raises(Rejected, match="Start a new one"):
        jobs.retry(job, by="test")


def test_a_stopped_tuning_gets_no_verdict(model):
    job = jobs.claim((tuning := start_tuning(model, by="test")).pk, worker="w")
    assert stop_tuning(tuning, by="Ada").job.state == "stopped"
    assert not save_trials(job, TRIALS, Verdict("Faster.", WINNER))
    with pytest.raises(Rejected, match=r"no winner\. Stopped by Ada"):
        apply_tuning(tuning, by="test")


def test_bad_orders_and_unsuitable_models_are_refused(model, upload):
    api = with_key("manage")
    upload(name="unchecked")
    for order, words in [
        ({"model": "unchecked"}, "no version that answers"),
        ({"p99_ms": 5}, "belongs to the goal throughput"),
        ({"goal": "throughput", "p99_ms": "nan"}, "p99_ms"),
        ({"budget_seconds": 0}, "from 1 to 7,200"),
        ({"shape": "(-1)"}, "sizes that you will send"),
        ({"shape": "(999999999)"}, "at most"),
        ({"shape": {"y": "(1)"}}, "no input 'y'"),
        ({"tokens": 5}, "takes tensors"),
    ]:
        response = api.post("/api/tunings/", {"model": "m"} | order, format="json")
        assert response.status_code == 400 and words in response.json()["error"], order
    for values, words in [({"nireq": 3}, "not passed"), ({"stateful": True}, "is stateful")]:
        update_model(model, by="test", **values)
        with pytest.raises(Rejected, match=words):
            start_tuning(model, by="test")
    model.versions.update(stored_blueprint={"definition": {}})
    with pytest.raises(Rejected, match="is a pipeline"):
        start_tuning(model, by="test")


def test_a_number_too_large_for_the_database_is_not_found(db):
    assert with_key("manage").get(f"/api/tunings/{'9' * 30}/").status_code == 404


def test_tuning_takes_the_right_to_change_that_model(client, model, won):
    apply, start = f"/api/tunings/{won.pk}/apply/", ("/api/tunings/", {"model": "m"}, "json")
    publisher, stranger = with_key("publish"), with_key("manage", model_names=["other"])
    assert publisher.get("/api/tunings/?model=m").json()["results"][0]["winner"] == WINNER
    assert stranger.get("/api/tunings/").json()["results"] == []
    calls = (
        publisher.post(apply),
        publisher.post(*start),
        stranger.post(apply),
        stranger.post(*start),
    )
    assert [each.status_code for each in calls] == [403, 403, 404, 403]

    viewer = User.objects.create_user("v", is_staff=True)
    viewer.groups.add(Group.objects.get(name="viewer"))
    client.force_login(viewer)
    assert "Faster." in client.get(page_of(model)).text
    assert client.post(page_of(model), {"apply": ""}).status_code == 403
    assert with_key("manage").post(apply).json()["applied"]
