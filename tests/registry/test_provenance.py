"""Notes, tags, metrics, licences and chosen numbers, through the API."""

import json
from contextlib import ExitStack, closing

import msgspec
import pytest
from django.utils import timezone

from registry.contract import examples
from registry.contract.provenance import parse_metrics, parse_tags
from registry.errors import BadSetting
from registry.importers import hub_client
from registry.models import AuditEntry, Job, LoggedRequest, Model, Version
from registry.services.evaluations import start_replay
from registry.services.releases import set_alias
from tests import models
from tests.hub import Hub
from tests.registry.conftest import pass_job
from tests.registry.test_api import client_with

FIRST = "/api/models/m/versions/1/"


@pytest.fixture
def api(db):
    return client_with("manage")


@pytest.fixture
def send(api, tmp_path):
    """Uploads the model that adds `amount`."""
    saved = {}

    def upload(amount=1, name="m", **fields):
        if amount not in saved:
            saved[amount] = models.save(models.adder(amount), tmp_path)
        texts = {k: json.dumps(v) if isinstance(v, dict) else v for k, v in fields.items()}
        with ExitStack() as stack:
            files = [stack.enter_context(path.open("rb")) for path in saved[amount]]
            return api.post(f"/api/models/{name}/versions/", {"files": files, **texts})

    return upload


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with closing(Hub()) as hub:
        monkeypatch.setattr(hub_client.constants, "ENDPOINT", hub.url)
        models.linear_onnx(tmp_path / "hub" / "model.onnx")
        hub.commit = hub.publish("team/linear", tmp_path / "hub")
        yield hub


def said(version):
    return version["notes"], version["tags"], version["metrics"]


def test_what_is_said_at_upload_is_changed_key_by_key_and_kept_in_the_history(api, send):
    send(notes="First\r\ntry ", tags={"git_sha": "abc", "team": "vision"}, metrics={"f1": 1})
    given = "First\ntry", {"git_sha": "abc", "team": "vision"}, {"f1": 1.0}
    assert said(api.get(FIRST).json()) == given
    assert AuditEntry.objects.get(action="uploaded").details["tag git_sha"] == "abc"

    change = {"tags": {"team": None, "data": "v2"}, "metrics": {"loss": 0}}
    changed = api.patch(FIRST, change, format="json").json()
    assert said(changed) == ("First\ntry", {"data": "v2", "git_sha": "abc"}, {"f1": 1, "loss": 0})
    api.patch(FIRST, change, format="json")
    assert AuditEntry.objects.get(action="annotated").details == {
        "tag team": {"before": "vision", "after": None},
        "tag data": {"before": None, "after": "v2"},
        "metric loss": {"before": None, "after": 0},
    }
    assert api.patch(FIRST, {"notes": ""}, format="json").json()["notes"] == ""


def test_a_repeated_upload_adds_to_what_its_version_says(api, send):
    send(notes="Kept", tags={"a": "1"})
    assert not send(notes="", tags={"b": "2"}, metrics="", version="").json()["created"]
    assert said(api.get(FIRST).json()) == ("Kept", {"a": "1", "b": "2"}, {})


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("tags", "git_sha=abc", 'JSON object, as in {"git_sha"'),
        ("tags", "[1]", "as an object"),
        ("tags", {"build": 12}, "'build' is not text"),
        ("tags", {"a=b": "c"}, "hold '='"),
        ("tags", {"a": "x\x1b[2J"}, r"character '\x1b'"),
        ("tags", {"a": "\ud800"}, r"character '\ud800'"),
        ("tags", {f"k{n}": "" for n in range(201)}, "at most 200 tags"),
        ("metrics", {"f1": "high"}, "finite number"),
        ("metrics", {"f1": True}, "finite number"),
        ("metrics", '{"f1": 1e999}', ""),
        ("metrics", {"f1": 10**400}, "finite number"),
        ("notes", "x" * 10_001, "The limit is 10,000"),
        ("version", 2**53, "less than or equal"),
        ("checksum", "0" * 64, "The files differ"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_mistake_names_its_field_and_stores_nothing(api, send, field, value, words):
    assert words in send(**{field: value}).json()["fields"][field]
    assert api.get("/api/models/m/").status_code == 404


def test_pairs_are_read_as_people_type_them():
    assert parse_tags(["url = a=b ", "", "empty="]) == {"url": "a=b", "empty": ""}
    assert parse_metrics(["loss=1e-3"]) == {"loss": 0.001}
    for lines, words in [(["f1"], "KEY=VALUE"), (["a=1", "a=2"], "twice"), (["a=9%"], "number")]:
        with pytest.raises(BadSetting, match=words):
            parse_metrics(lines)


def test_versions_are_found_by_words_and_by_tags(api, send):
    send(1, notes="Größere Bilder", tags={"git_sha": "abc", "a.b": "1"})
    send(2, tags={"git_sha": "abcd"}, metrics={"recall": 0.5})
    send(1, name="other", tags={"team": "50%"})

    def found(query, route="versions/"):
        results = api.get(f"/api/{route}?{query}").json()["results"]
        return [f"{each['model']}:{each['version']}" for each in results]

    assert found("") == ["other:1", "m:2", "m:1"]
    assert found("tag=git_sha") == found("q=ABC") == found("model=m") == ["m:2", "m:1"]
    assert found("tag=git_sha=abc") == found("q=GRÖßERE+abc") == found("tag=a.b=1") == ["m:1"]
    assert found("q=recall", "models/m/versions/") == ["m:2"]
    assert found("q=%25") == ["other:1"]
    assert found("tag=git_sha&tag=team") == found("q=%00") == found("model=%00") == []


def test_a_chosen_number_is_kept_in_any_order_and_never_overwritten(api, send):
    assert [send(1, version=n).json()["version"] for n in (7, 3)] == [7, 3]
    assert not send(1, version=3).json()["created"]
    assert "version 3 exists already" in send(2, version=3).json()["fields"]["version"]
    assert send(2).json()["version"] == 8


def test_a_rollback_does_not_reach_a_new_version_with_a_reused_number(api, send):
    api.post("/api/models/", {"name": "m", "require_promotion": True}, format="json")
    for number in (1, 2):
        pass_job(Job.objects.get(pk=send(number).json()["job"]))
        set_alias(Model.objects.get(), "default", {number: 100}, by="test")
    assert api.get("/api/models/m/").json()["rollback_to"] == {"1": 100}
    assert api.delete(FIRST).status_code == 204
    pass_job(Job.objects.get(pk=send(3, version=1).json()["job"]))
    assert api.get("/api/models/m/").json()["rollback_to"] == {}


def test_a_replay_is_not_compared_with_a_new_version_with_a_reused_number(upload):
    model = upload(passes=True).version.model
    body = msgspec.msgpack.encode(examples.Body({}, examples.INFER))
    entry = LoggedRequest(model=model, version=1, at=timezone.now(), stored_request=body)
    assert start_replay(entry, 1, by="test").baseline == 1
    model.versions.update(created_at=timezone.now())
    assert start_replay(entry, 1, by="test").baseline is None


def test_an_upload_that_is_marked_as_optimized_does_not_go_live(api, send):
    for job in (send(1).json()["job"], send(2, optimized_from=1).json()["job"]):
        pass_job(Job.objects.get(pk=job))
    model = api.get("/api/models/m/").json()
    assert model["live"] == {"1": 100}
    assert (model["version_kind"], model["size"]) == ("tensor", api.get(FIRST).json()["size"])
    assert [job["id"] for job in api.get("/api/jobs/?model=m&version=2").json()["results"]] == [job]


def test_a_pipeline_takes_a_chosen_number(api, upload):
    upload(passes=True)

    def put(number, output):
        node = {"name": "n", "type": "DL model", "model_name": "m"}
        node["inputs"] = [{"x": {"node_name": "request", "data_item": "x"}}]
        node["outputs"] = [{"data_item": "y", "alias": "y"}]
        outputs = [{output: {"node_name": "n", "data_item": "y"}}]
        body = {"inputs": ["x"], "nodes": [node], "outputs": outputs}
        return api.put(f"/api/pipelines/p/?version={number}", body, format="json").json()

    assert [put(n, "a")["version"] for n in (5, 2, 5, "")] == [5, 2, 5, 5]
    assert "exists already" in put(2, "b")["fields"]["version"]
    assert "integer" in put("two", "b")["fields"]["version"]
    assert "is a pipeline" in api.get("/api/models/p/versions/5/files/").json()["error"]


@pytest.mark.parametrize(
    ("card", "expected"),
    [
        ({"cardData": {"license": "apache-2.0"}}, "apache-2.0"),
        ({"cardData": {"license": "other", "license_name": "qwen-research"}}, "qwen-research"),
        ({"cardData": {"license": ["mit", "cc-by-4.0"]}}, "mit, cc-by-4.0"),
        ({"tags": ["onnx", "license:gemma"]}, "gemma"),
        ({}, ""),
    ],
)
def test_a_pull_records_the_licence(api, hub, card, expected):
    hub.cards["team/linear"] = card
    order = {"source": "team/linear", "name": "m", "version": 4, "tags": {"why": "baseline"}}
    asked = api.post("/api/pulls/", order | {"dry_run": True}, format="json").json()
    assert asked == {"model": "m", "revision": hub.commit, "license": expected}
    assert not Version.objects.exists()

    api.post("/api/pulls/", order, format="json")
    version = api.get("/api/models/m/versions/4/").json()
    assert (version["license"], version["tags"]) == (expected, {"why": "baseline"})
    assert "no files now" in api.get("/api/models/m/versions/4/files/").json()["error"]
