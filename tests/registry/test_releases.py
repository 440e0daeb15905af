import pytest

from registry.contract import compatibility
from registry.contract.classifier_metadata import ClassifierMetadata
from registry.contract.shapes import parse_shape
from registry.contract.specs import EncoderMetadata, ModelInfo, Signature, TensorSpec
from registry.errors import BadSetting, Rejected
from registry.models import AuditEntry, Job, Model
from registry.services import jobs
from registry.services.models import update_model
from registry.services.releases import delete_alias, roll_back, set_alias
from registry.services.versions import delete_version
from registry.snapshots import build_snapshot
from tests.registry.conftest import pass_job


@pytest.fixture
def model(upload):
    """With three ready versions."""
    for amount in (1, 2, 3):
        upload(amount, passes=True)
    return Model.objects.get()


def route():
    return build_snapshot().routes["m"]


def live():
    return Model.objects.get().plan().live


def test_an_alias_loads_its_versions_and_leaves_the_default_alone(model):
    update_model(model, by="t", model_version_policy={"specific": {"versions": [2]}})
    set_alias(model, "trial", {"1": 1, "3": 3, "2": 0}, by="t")
    assert (set(route().specs), route().default) == ({1, 2, 3}, {2: 1})
    assert route().aliases == {"trial": {1: 1, 3: 3}}
    delete_alias(model, "trial", by="t")
    assert set(route().specs) == {2}


def test_an_aliased_version_meets_the_current_settings(model):
    update_model(model, by="t", nireq=2)
    pass_job(Job.objects.unfinished().get())
    set_alias(model, "old", {"1": 100}, by="t")
    assert Job.objects.unfinished().get().version.number == 1


@pytest.mark.parametrize(
    ("alias", "versions", "words"),
    [
        ("2nd", {"1": 1}, "Start with a letter"),
        ("a/b", {"1": 1}, "not a name"),
        ("Default", {"1": 1}, "mistaken for 'default'"),
        ("a", {"4": 1}, "Version 4 is not ready. Ready: 1, 2, 3"),
        ("a", {"1": 0}, "weight above 0"),
        ("a", {}, "weight above 0"),
        *(
            ("a", bad, "whole weight")
            for bad in ([1], {"1": -1}, {"1": 0.5}, {"v1": 1}, {"1": True})
        ),
    ],
)
def test_a_bad_alias_is_refused(model, alias, versions, words):
    with pytest.raises(BadSetting, match=words):
        set_alias(model, alias, versions, by="t")


def test_with_no_alias_a_rollback_pins_ever_earlier_versions(model):
    assert [roll_back(model, by="t").plan().live for _ in range(2)] == [{2: 100}, {1: 100}]
    with pytest.raises(Rejected, match="no earlier ready version"):
        roll_back(model, by="t")


def test_a_rollback_retraces_the_defaults_that_still_exist(model):
    steps = [{2: 100}, {1: 100}, {2: 90, 3: 10}, {3: 100}, {3: 100}]
    for weights in steps:
        set_alias(model, "default", weights, by="t")
    delete_version(model.versions.get(number=1), by="t")
    assert [roll_back(model, by="t").plan().live for _ in range(2)] == [{2: 90, 3: 10}, {2: 100}]
    history = [str(release) for release in model.releases.reverse()]
    assert history[2:] == ["v3", "v2", "v1", "90% v2, 10% v3", "v3", "90% v2, 10% v3", "v2"]
    assert AuditEntry.objects.first().details == {
        "alias default": {"before": {"2": 90, "3": 10}, "after": {"2": 100}}
    }


def test_a_rollback_of_a_first_promotion_returns_to_what_was_live(model):
    update_model(model, by="t", model_version_policy={"specific": {"versions": [1]}})
    set_alias(model, "default", {"3": 100}, by="t")
    assert roll_back(model, by="t").plan().live == {1: 100}


def test_a_rollback_is_no_way_round_a_required_promotion(model, upload):
    update_model(model, by="t", require_promotion=True)
    for amount in (4, 5):
        upload(amount, passes=True)
    set_alias(model, "default", {"5": 100}, by="t")
    delete_version(model.versions.get(number=3), by="t")
    assert roll_back(model, by="t").plan().live == {2: 100}


def test_aliases_are_not_taken_for_a_setting(admin_client, model):
    body = {"aliases": {"default": {"1": 100}}}
    reply = admin_client.patch("/api/models/m/", body, content_type="application/json")
    assert (reply.status_code, live()) == (400, {3: 100})


def test_two_clicks_on_one_button_roll_back_once(admin_client, model):
    for _ in range(2):
        admin_client.post(f"/admin/registry/model/{model.pk}/rollback/", {"to": "2:100"})
    assert live() == {2: 100}


def test_the_previous_version_can_be_kept_warm_without_answering(model):
    update_model(model, by="t", keep_previous=True)
    assert (set(route().specs), route().aside) == ({2, 3}, {2})


def test_an_upload_waits_for_promotion_where_that_is_required(model, upload):
    update_model(model, by="t", require_promotion=True)
    upload(4, passes=True)
    assert (set(route().specs), route().default) == ({3, 4}, {3: 100})
    with pytest.raises(Rejected, match="requires promotion"):
        delete_alias(model, "default", by="t")
    set_alias(model, "default", {"4": 1}, by="t")
    assert (set(route().specs), live()) == ({4}, {4: 100})


def test_even_a_first_upload_waits_for_promotion(upload):
    first = upload()
    update_model(first.version.model, by="t", require_promotion=True)
    pass_job(first.job)
    assert (set(route().specs), route().default) == ({1}, {})


def test_a_version_that_an_alias_uses_cannot_be_deleted(model):
    set_alias(model, "trial", {"1": 50, "2": 50}, by="t")
    with pytest.raises(Rejected, match="alias 'trial' uses version 2"):
        delete_version(model.versions.get(number=2), by="t")
    delete_version(model.versions.get(number=3), by="t")
    assert str(model.releases.first()) == "v2"


def test_the_alias_page_keeps_what_was_typed_when_it_refuses(admin_client, model):
    url = f"/admin/registry/model/{model.pk}/alias/"
    page = admin_client.post(url, {"alias": "9", "weight-1": "37", "weight-2": ""}).text
    assert ("Start with a letter" in page, 'value="37"' in page) == (True, True)
    admin_client.post(url, {"alias": "nine", "weight-1": " 37", "weight-2": ""})
    assert route().aliases == {"nine": {1: 100}}


def info(inputs, outputs="y FP32 (-1,2)"):
    def specs(text):
        parts = (each.split() for each in text.split(";"))
        return tuple(TensorSpec(name, kind, parse_shape(shape)) for name, kind, shape in parts)

    return ModelInfo(signature=Signature(specs(inputs), specs(outputs)))


X = "x FP32 (1:8,4)"


@pytest.mark.parametrize(
    ("new", "breaks"),
    [
        (info(X), []),
        (info("x FP32 (-1,4)", "y FP32 (-1,-1); z FP32 (1)"), []),
        (info("x FP32 (1:4,4)"), ["Input 'x' is [1:4, 4], not [1:8, 4]."]),
        (info("x FP32 (1:8,4,1)"), ["Input 'x' is [1:8, 4, 1], not [1:8, 4]."]),
        (info("x FP16 (1:8,4)"), ["Input 'x' is FP16, not FP32."]),
        (info("z FP32 (1:8,4)"), ["Input 'x' is gone.", "Input 'z' is new, and required."]),
        (info(X, "y FP32 (-1,3)"), ["Output 'y' is [-1, 3], not [-1, 2]."]),
        (info(X, "z FP32 (-1,2)"), ["Output 'y' is gone."]),
        (
            ModelInfo(signature=Signature((), ()), kind="rerank"),
            ["Its kind is rerank, not tensor."],
        ),
    ],
)
def test_what_would_break_clients(new, breaks):
    assert compatibility.breaks(info(X), new) == breaks


def test_shorter_texts_and_other_vectors_would_break_clients():
    old, new = (
        ModelInfo(
            signature=Signature((), ()),
            encoder=EncoderMetadata(context_length=size, output="y", dimensions=size),
        )
        for size in (512, 256)
    )
    assert len(compatibility.breaks(old, new)) == 2


def test_lost_labels_would_break_clients():
    def labelled(*labels):
        metadata = ClassifierMetadata(takes="texts", labels=labels, inputs=(), output="y")
        return ModelInfo(signature=Signature((), ()), classifier=metadata if labels else None)

    assert [compatibility.breaks(labelled(*"ab"), labelled(*new)) for new in ("cba", "ac", "")] == [
        [],
        ["It lacks 1 of the labels, such as 'b'."],
        ["It does not classify texts."],
    ]


def test_a_version_is_flagged_against_the_live_one(admin_client, model, upload):
    set_alias(model, "default", {"2": 100}, by="t")
    job = jobs.claim(upload(4).job.pk, worker="w")
    jobs.succeed(job, settings=model.settings, info=info("x FP32 (-1)", "z FP32 (-1)"))
    assert admin_client.get("/api/models/m/versions/4/").json()["breaks"] == ["Output 'y' is gone."]
    page = admin_client.get(f"/admin/registry/model/{model.pk}/change/").text
    assert "Version 4 would break clients of version 2." in page
    sides = admin_client.get("/api/models/m/comparison/").json()["sides"]
    assert [side["version"]["version"] for side in sides] == [2, 4]

    set_alias(model, "default", {"4": 100}, by="t")
    assert admin_client.get("/api/models/m/versions/1/").json()["breaks"] == ["Output 'z' is gone."]


def test_only_a_versions_latest_job_can_be_retried_and_only_if_it_failed(upload):
    job = upload().job
    with pytest.raises(Rejected, match="has not failed"):
        jobs.retry(job, by="t")
    jobs.fail(jobs.claim(job.pk, worker="w"), error="no memory")
    assert jobs.retry(job, by="t").version.state == "pending"
    with pytest.raises(Rejected, match="has taken the place"):
        jobs.retry(job, by="t")
