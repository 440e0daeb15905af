"""A config file's models in the registry. The tests stand in for the worker."""

import shutil

import pytest
from django.urls import reverse

from registry import watcher
from registry.errors import Rejected
from registry.importers import Incoming
from registry.models import ConfigFile, Job, Model, Revision
from registry.ovms.scan import Origin
from registry.reports.status import Fleet
from registry.services import config_file, jobs, models, releases, versions
from tests.ovms.files import look, node, pipeline, touch, write
from tests.ovms.worker import route, settle, work
from tests.registry.conftest import MARKUP

M = {"name": "m"}


@pytest.fixture
def root(db, tmp_path):
    config_file.take_lease("config.json", "test")
    touch(tmp_path, "m/1/m.onnx", "m/2/m.onnx", "m/3/m.onnx")
    return tmp_path


@pytest.mark.parametrize(
    ("policy", "served"),
    [
        (None, [3]),
        ({"latest": {"num_versions": 2}}, [2, 3]),
        ({"specific": {"versions": [1, 9]}}, [1]),
        ({"all": {}}, [1, 2, 3]),
    ],
)
def test_only_what_the_policy_serves_is_checked(root, policy, served):
    assert settle(root, M | {"model_version_policy": policy}) == served == sorted(route().specs)
    assert route().specs[served[0]].source.path == str(root / f"m/{served[0]}/m.onnx")


def test_a_second_look_changes_nothing_and_repeats_no_warning(root, caplog):
    touch(root, "m/old/m.onnx")
    entries = M, {"name": "bad", "shape": "wide"}
    settle(root, *entries)
    revision = Revision.current()
    assert not config_file.apply(look(root, *entries)) and Revision.current() == revision
    assert [caplog.text.count(text) for text in ("'old'", "'wide' is not a shape")] == [1, 1]
    assert "'wide'" in Fleet().model_status(Model.objects.get(name="bad")).problem


def test_a_failed_version_gives_way_and_is_tried_again_when_its_files_change(root):
    assert settle(root, M, failing=[3]) == [2, 3] and [*route().specs] == [2]
    assert settle(root, M) == []
    touch(root, "m/3/more")
    assert settle(root, M) == [3] and [*route().specs] == [3]


def test_changed_files_reach_replicas_only_through_a_check_that_passes(root):
    settle(root, M)
    before = route().specs
    (root / "m/3/m.onnx").rename(root / "m/3/new.onnx")
    assert settle(root, M, failing=[3]) == [3] and route().specs == before
    touch(root, "m/3/more")
    settle(root, M)
    assert route().specs[3].source.path.endswith("new.onnx")


@pytest.mark.parametrize("by_policy", [False, True])
def test_a_version_goes_only_once_its_successor_is_checked(root, by_policy):
    settle(root, M | {"model_version_policy": {"specific": {"versions": [3]}}} if by_policy else M)
    entry = M | {"model_version_policy": {"specific": {"versions": [2]}}} if by_policy else M
    if not by_policy:
        shutil.rmtree(root / "m/3")
    config_file.apply(look(root, entry))
    assert [*route().specs] == [3]
    settle(root, entry)
    assert [*route().specs] == [2] and not route().absent[3].failed


@pytest.mark.parametrize("edit", [{"shape": "wide"}, {"base_path": "unmounted"}])
def test_a_bad_edit_leaves_what_serves(root, edit):
    settle(root, M)
    before = route().specs
    settle(root, M | edit)
    assert route().specs == before and route().problem
    assert settle(root, M) == [] and not route().problem


def test_an_entry_that_returns_finds_its_aliases_and_no_folder_is_ever_deleted(
    root, django_capture_on_commit_callbacks
):
    settle(root, M)
    model = releases.set_alias(Model.objects.get(), "stable", {"3": 1}, by="test")
    settle(root)
    assert not route().specs and "no longer in the config file" in route().absent[3].reason
    assert settle(root, M) == [] and route().aliases == {"stable": {3: 100}}
    settle(root)
    with django_capture_on_commit_callbacks(execute=True):
        models.delete_model(model, by="test")
    assert (root / "m/3/m.onnx").exists()


def test_the_file_owns_its_fields_and_versions_and_no_others(root, tmp_path):
    entry = M | {"nireq": 2, "plugin_config": {"CACHE_MODE": "OPTIMIZE_SPEED"}}
    settle(root, entry)
    model, upload = Model.objects.get(), [Incoming("m.onnx", root / "m/1/m.onnx")]
    for forbidden in (
        lambda: models.update_model(model, by="test", nireq=3),
        lambda: models.update_model(model, by="test", enabled=False),
        lambda: models.delete_model(model, by="test"),
        lambda: versions.add_version(name="m", files=upload, by="test"),
        lambda: versions.delete_version(model.versions.get(), by="test"),
    ):
        with pytest.raises(Rejected, match="config file"):
            forbidden()
    models.update_model(model, by="test", max_batch_size=4, nireq=2)
    settle(root, entry)
    assert route().specs[3].source.settings.max_batch_size == 4


def test_an_uploaded_model_is_never_taken_over(root):
    models.create_model(name="m", by="test")
    assert settle(root, M) == [] and not Model.objects.get().from_file
    assert "uploaded model" in ConfigFile.objects.get().notes[0]


def test_the_admin_marks_the_files_models_and_locks_their_fields(root, admin_client):
    entry = M | {"shape": {MARKUP: "(1)"}, "plugin_config": {"ANY": 1}}
    settle(root, entry, {"name": "bad", "shape": MARKUP})
    url = reverse("admin:registry_model_change", args=[Model.objects.get(name="m").pk])
    for each in (url, "/admin/", reverse("admin:registry_model_changelist")):
        page = admin_client.get(each)
        assert MARKUP not in page.text and ("config" in page.text)
    page = admin_client.get(url)
    form = page.context["adminform"].form
    assert "Upload a version" not in page.text and form.fields["shape"].disabled
    data = {name: value for name in form.fields if (value := form[name].value()) is not None}
    data |= {"description": "ours", "shape": "(2)", "plugin_config": "{}", "shown_kinds": "tensor"}
    assert admin_client.post(url, data).status_code == 302
    model = Model.objects.get(name="m")
    assert (model.description, model.shape) == ("ours", entry["shape"])


def test_a_pipeline_loads_the_version_that_it_names_and_survives_a_bad_edit(root):
    good = pipeline(node("n", "m", keys={"version": 1}, x="request.x"), y="n.y")
    assert settle(root, M, pipeline_config_list=[good]) == [1, 3] == sorted(route().specs)
    assert route().default == {3: 1}
    before = route("p").specs
    bad = pipeline(node("n", "m", keys={"version": 1}, z="request.x"), y="n.y")
    settle(root, M, pipeline_config_list=[bad])
    assert route("p").specs == before and sorted(route().specs) == [1, 3]
    assert "is given z" in Model.objects.get(name="p").versions.get().error
    settle(root, M)
    assert [*route().specs] == [3]


def test_a_folder_is_left_alone_while_it_is_being_copied(root, monkeypatch):
    monkeypatch.setattr(watcher.time, "monotonic", lambda: clock)
    clock = 0
    own = watcher.Watcher(Origin(path=str(write(root, M))), "test", poll_seconds=1)
    assert work() == [3]
    for part in "abc":
        touch(root, f"m/4/{part}.bin", "m/4/m.onnx")
        clock += 1.1
        own.tick()
        assert work() == []
    clock += 1.1
    own.tick()
    assert work() == [4]


def test_only_the_newest_server_watches(root, monkeypatch):
    monkeypatch.setattr(watcher.time, "monotonic", lambda: clock)
    clock = 0
    (root / "new").mkdir()
    old = watcher.Watcher(Origin(path=str(write(root, M))), "old", poll_seconds=1)
    new = watcher.Watcher(Origin(path=str(write(root / "new"))), "new", poll_seconds=1)
    for _ in range(5):
        clock += 1.1
        old.tick()
        assert not route().enabled
    new.close()
    clock += 5
    old.tick()
    assert route().enabled


def test_a_stopped_check_is_not_queued_again_until_it_is_retried(root):
    assert settle(root, M) == [3]
    touch(root, "m/4/m.onnx")
    config_file.apply(look(root, M))
    jobs.stop(job := Job.objects.under_way().get(), by="test")
    assert settle(root, M) == [] and [*route().specs] == [3]
    jobs.retry(job, by="test")
    assert settle(root, M) == [4] and [*route().specs] == [4]
