"""Gates, rollouts, the log's bounds and the webhook, on the database alone."""

import base64
import hmac
import json
import threading
import time
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from django.db.models.functions import Now

from registry.contract.gates import Figures, Result
from registry.errors import BadSetting, Rejected
from registry.importers import Incoming
from registry.models import AuditEntry, Job, LoggedRequest, Model, Rollout, Traffic, WebhookEvent
from registry.reports.status import Fleet
from registry.services import (
    evaluations,
    jobs,
    request_log,
    rollout_progress,
    rollouts,
    test_sets,
    webhooks,
)
from registry.services.models import delete_model, update_model
from registry.services.releases import roll_back, set_alias
from registry.services.versions import delete_version
from tests.quality.files import lines
from tests.registry.conftest import upload  # noqa: F401


def model():
    return Model.objects.get(name="m")


def status(number):
    return Fleet().version_status(model().versions.get(number=number)).status


@pytest.fixture
def add(upload):  # noqa: F811
    upload(1, passes=True)
    return lambda number: upload(number, passes=True).version


@pytest.fixture
def gated(add, tmp_path):
    path = lines(tmp_path / "a.jsonl", {"request": {"inputs": []}, "expected": 1})
    test_sets.upload_test_set(model(), "golden", [Incoming(path.name, path)], by="test")
    update_model(model(), by="test", gate={"test_set": "golden", "min_accuracy": 0.9})
    add(2)
    assert (status(2), model().plan().wanted) == ("checking", {1})
    return Job.objects.get(kind="evaluate")


def evaluated(job, accuracy):
    result = Result(examples=1, own=Figures(accuracy=accuracy))
    evaluations.finish(jobs.claim(job.pk, worker="test"), 1, result, ())


def test_a_held_version_needs_a_reason_or_a_better_evaluation(gated, add):
    evaluated(gated, 0.5)
    assert (status(2), model().plan().wanted) == ("held", {1})
    with pytest.raises(BadSetting, match=r"Version 2 is held\. Its accuracy is 50\.0%"):
        set_alias(model(), "staging", {"2": 100}, by="test")
    with pytest.raises(Rejected, match="has not passed its gate"):
        rollouts.start_rollout(model(), 2, by="test")
    evaluated(evaluations.start_evaluation(model(), 2, "golden", by="test").job, 1)
    assert model().plan().live == {2: 100}

    add(3)
    set_alias(model(), "default", {"3": 100}, by="ada", reason="Urgent")
    assert AuditEntry.objects.get(action="overruled a hold").details["reason"] == "Urgent"
    evaluated(Job.objects.get(kind="evaluate", state="queued"), 0)
    assert model().plan().live == {3: 100}


def test_a_version_whose_evaluation_does_not_end_is_held(gated):
    evaluations.hold_unjudged()
    assert status(2) == "checking"
    jobs.stop(gated, by="ada")
    evaluations.hold_unjudged()
    assert "Stopped by ada" in model().versions.get(number=2, admission="held").hold_reason
    with pytest.raises(Rejected, match="no earlier ready version"):
        roll_back(model(), by="test")


def test_a_gate_and_its_test_set_keep_each_other_usable(gated):
    for gate, words in [
        ({"test_set": "silver", "min_accuracy": 1}, "no test set 'silver'"),
        ({"test_set": "golden", "min_accuracy": 90}, "<= 1.0"),
        ({"test_set": "golden", "accuracy": 1}, "unknown field"),
        ({"test_set": "golden"}, "at least one"),
    ]:
        with pytest.raises(BadSetting, match=words):
            update_model(model(), by="test", gate=gate)
    with pytest.raises(Rejected, match="gate uses 'golden'"):
        test_sets.delete_test_set(model().test_sets.get(), by="test")


@pytest.fixture
def rollout(add):
    set_alias(model(), "default", {"1": 100}, by="test")
    add(2)
    earlier = rollouts.start_shadow(model(), 2, 10, by="test")
    started = rollouts.start_rollout(
        model(), 2, by="test", steps=[25], step_seconds=0, min_requests=20
    )
    earlier.refresh_from_db()
    assert earlier.state == "stopped"
    return started


def advance(rollout, *, errors=0, faults=0):
    """Gives the current step enough requests."""
    rollouts.count_copies(rollout.shadow_id, {"answered": 20, "compared": 20, "agreed": 20}, {})
    counts = {"requests": 20 + errors, "errors": errors, "faults": faults, "tokens": 0, "queue": 0}
    Traffic.objects.create(at=0, name="m", version=2, latencies={"20": 20}, **counts)
    rollout_progress.advance_all()
    rollout.refresh_from_db()
    return rollout.state, model().plan().live


def test_a_rollout_takes_each_step_once_and_callers_errors_do_not_count(rollout):
    rollout_progress.advance_all()
    assert model().plan().live == {1: 100}
    read_by_another_worker = Rollout.objects.get()
    assert advance(rollout) == ("running", {1: 7500, 2: 2500})
    rollout_progress._advance(read_by_another_worker)
    assert advance(rollout, errors=50) == ("running", {2: 100})
    assert advance(rollout) == ("promoted", {2: 100})
    assert (model().shadow, model().plan().previous) == (None, {1: 100})


def test_a_rollout_that_fails_in_its_last_step_goes_back_to_the_start(rollout):
    advance(rollout), advance(rollout)
    with pytest.raises(Rejected, match="may roll back to version 1"):
        delete_version(model().versions.get(number=1), by="test")
    assert advance(rollout, errors=10, faults=10) == ("rolled_back", {1: 100})
    assert "failed on 10 of 30" in rollout.reason and model().past_defaults == []


def test_a_persons_promotion_stops_a_rollout_and_stays(rollout):
    advance(rollout)
    set_alias(model(), "default", {"1": 50, "2": 50}, by="ada")
    assert advance(rollout) == ("stopped", {1: 50, 2: 50})


def test_stopping_a_rollout_takes_its_traffic_back(rollout):
    advance(rollout)
    rollouts.stop_rollout(rollout, by="ada")
    assert advance(rollout) == ("stopped", {1: 100})


def test_the_log_keeps_to_its_bounds_and_goes_with_its_model(add, monkeypatch):
    def log(count, status=200, name="m", age=0, **bodies):
        entry = request_log.Entry(
            b"id", time.time() - age, name, 0, None, "", status, 0, "", **bodies
        )
        request_log.store([entry] * count)

    for name, bound in {"MAX_SUCCESSES": 5, "MAX_ERRORS": 3, "MAX_BODY_BYTES": 25}.items():
        monkeypatch.setattr(request_log, name, bound)
    log(1, 500, age=8 * 86_400)
    log(1, 500, age=2 * 86_400, request=b"old")
    request_log.expire()
    assert LoggedRequest.objects.get().stored_request is None
    log(9, 404, name="no\0such")
    log(9, request=bytes(6), response=bytes(4))
    request_log.trim_counts(["m"]), request_log.trim_bodies()
    kept = list(LoggedRequest.objects.values_list("status", "captured_bytes"))
    assert kept == [(200, 10)] * 2 + [(200, 0)] * 3 + [(404, 0)] * 3 + [(500, 0)]
    delete_model(model(), by="test")
    assert not LoggedRequest.objects.filter(name="m").exists()


def test_the_webhook_is_signed_and_tried_again(rollout, monkeypatch):
    received = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append((self.headers, self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(500 if len(received) == 1 else 204)
            self.end_headers()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        threading.Thread(target=receiver.serve_forever, args=[0.01], daemon=True).start()
        webhook = webhooks.set_webhook(f"http://127.0.0.1:{receiver.server_port}/secret", by="ada")
        rollouts.stop_rollout(rollout, by="ada")
        webhooks.deliver_due(), webhooks.deliver_due()
        assert len(received) == 1
        WebhookEvent.objects.update(due_at=Now() - timedelta(seconds=1))
        webhooks.deliver_due()
        receiver.shutdown()
    (first, _), (headers, body) = received
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    digest = hmac.digest(base64.b64decode(webhook.secret[6:]), signed, "sha256")
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"
    assert (first["webhook-id"], json.loads(body)["type"]) == (
        headers["webhook-id"],
        "rollout.stopped",
    )
    assert not WebhookEvent.objects.exists()
    assert "secret" not in str(list(AuditEntry.objects.values_list("details")))
