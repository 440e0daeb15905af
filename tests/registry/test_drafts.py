"""Which version is a model's draft, as either model changes."""

import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace
from rest_framework.test import APIClient

from registry import snapshots
from registry.contract.specs import GenerationMetadata
from registry.errors import BadSetting, Rejected
from registry.exporting import export_to
from registry.models import Job, Model
from registry.services import drafts, jobs
from registry.services.keys import create_key
from registry.services.models import create_model, delete_model, update_model
from registry.services.versions import delete_version
from registry.storage import copies
from tests.registry.conftest import INFO

LANGUAGE = replace(INFO, generation=GenerationMetadata(context_length=64, stop_token_ids=()))


def waiting():
    return Job.objects.unfinished().filter(version__model__name="big")


def begin_check():
    job = jobs.claim(waiting().get().pk, worker="test")
    model = job.version.model
    info = replace(LANGUAGE, draft=drafts.live_draft(model.draft_model))
    return job, {"settings": model.settings, "info": info}


def pass_check():
    job, outcome = begin_check()
    jobs.succeed(job, **outcome)


def spec():
    return snapshots.build_snapshot().routes["big"].specs[1]


@pytest.fixture
def big(upload):
    upload(1, "small", passes=True)
    model = create_model(name="big", by="test", draft_model="small")
    upload(9, "big")
    pass_check()
    return model


def test_a_new_live_version_of_the_draft_is_taken_once_it_has_been_checked(big, upload):
    first = spec().source.draft
    assert Path(first.path).is_file() and not waiting()
    upload(2, "small", passes=True)
    assert spec().source.draft == first
    job, outcome = begin_check()
    upload(3, "small", passes=True)  # This is too late for the check that has begun.
    jobs.succeed(job, **outcome)
    pass_check()
    assert spec().info.draft.version == 3 and spec().source.draft != first and not waiting()


def test_a_draft_that_fails_the_check_leaves_the_old_one_and_is_not_tried_again(big, upload):
    upload(2, "small", passes=True)
    jobs.fail(begin_check()[0], error="It does not fit.")
    assert spec().info.draft.version == 1 and not waiting()


def test_a_deleted_draft_does_not_keep_the_model_from_loading(big):
    shutil.rmtree(spec().source.draft.root)
    delete_model(Model.objects.get(name="small"), by="test")
    copies.fetch_for_loading(spec())
    pass_check()
    assert spec().source.draft is None and not waiting()
    update_model(big, by="test", draft_tokens=3)


@pytest.mark.parametrize("whole", [True, False], ids=["model", "version"])
def test_a_check_whose_draft_is_deleted_meanwhile_is_repeated_without_it(big, upload, whole):
    added = upload(8, "big").version
    job, _ = begin_check()
    small = Model.objects.get(name="small")
    delete_model(small, by="test") if whole else delete_version(small.versions.get(), by="test")
    jobs.fail(job, error="'small' cannot be this model's draft_model. Its files are not there.")
    added.refresh_from_db()
    assert (added.state, added.error) == ("pending", "")
    assert waiting().filter(version=added).count() == 1


def test_a_damaged_draft_is_not_loaded(big):
    (weights := Path(spec().source.draft.path).with_suffix(".bin")).chmod(0o600)
    weights.write_bytes(b"x")
    with pytest.raises(Rejected, match="do not match their checksum"):
        copies.fetch_for_loading(spec())


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("draft_model", "smal", "There is no model 'smal'"),
        ("draft_model", "big", "its own draft"),
        ("draft_model", "/etc", "Give the name of a model"),
        ("draft_device", "npu", "Give CPU, GPU"),
    ],
)
def test_a_wrong_value_is_refused(big, field, value, words):
    with pytest.raises(BadSetting, match=words) as error:
        update_model(big, by="test", **{field: value})
    assert error.value.field == field


def test_a_key_names_only_its_own_models_as_a_draft(big, upload):
    upload(2, "private")
    secret = create_key(name="k", scopes=["manage"], model_names=["big", "new"], by="test")[1]
    api = APIClient(headers={"Authorization": f"Bearer {secret}"})
    for draft, status in (("private", 403), ("absent", 403), ("small", 200), ("", 200)):
        reply = api.patch("/api/models/big/", {"draft_model": draft}, format="json")
        assert reply.status_code == status
    new = {"name": "new", "draft_model": "private"}
    assert api.post("/api/models/", new, format="json").status_code == 403


def test_models_that_name_each_other_are_checked_once(big):
    update_model(Model.objects.get(name="small"), by="test", draft_model="big")
    job = jobs.claim(Job.objects.unfinished().get().pk, worker="test")
    info = replace(LANGUAGE, draft=drafts.live_draft("big"))
    jobs.succeed(job, settings=job.version.model.settings, info=info)
    assert not Job.objects.unfinished()


def test_an_export_says_that_it_leaves_the_draft_out(big, tmp_path):
    assert "these parts of 'big': draft_model." in export_to(tmp_path / "export")


def test_only_the_config_file_itself_may_give_a_folder():
    Model(name="m", draft_model="/models/d", file_fields=["draft_model"])._validate_draft()
    with pytest.raises(BadSetting, match="Give the name of a model"):
        Model(name="m", draft_model="/models/d", file_fields=["enabled"]).validate()
