"""What serves while an entry's folders and keys change. The tests stand in for the worker."""

import json
import shutil
from pathlib import Path

import pytest

from registry import watcher
from registry.models import ConfigFile, Job, Model
from registry.ovms.scan import Origin
from registry.services import config_file
from tests.ovms.files import config, look, touch, write
from tests.ovms.worker import route, settle, work
from vinoteca.server import reloading

pytestmark = pytest.mark.full

M = {"name": "m"}
MOVED = M | {"base_path": "new"}


def only(*numbers):
    return {"model_version_policy": {"specific": {"versions": numbers}}}


@pytest.fixture
def root(db, tmp_path):
    """Version 3 of m serves."""
    config_file.take_lease("config.json", "test")
    touch(tmp_path, "m/2/m.onnx", "m/3/m.onnx")
    (tmp_path / "new").mkdir()
    settle(tmp_path, M)
    return tmp_path


def served():
    """Each version's folder, and its nireq."""
    sources = (spec.source for spec in route().specs.values())
    return {"/".join(Path(s.root).parts[-2:]): s.settings.nireq for s in sources}


def start(root, *entries, poll_seconds=1):
    return watcher.Watcher(Origin(path=str(write(root, *entries))), "test", poll_seconds)


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize(
    ("entry", "folder"), [(MOVED, "new/3"), (MOVED, "new/1"), (M | only(2), "m/2")]
)
def test_old_files_keep_their_settings_until_the_new_ones_have_passed(root, entry, folder, fails):
    touch(root, f"{folder}/m.onnx")
    entry, number = entry | {"nireq": 2}, int(folder[-1])
    config_file.apply(look(root, entry), changing={str(root / folder)})
    assert work() == [] and served() == {"m/3": 0}
    assert settle(root, entry, failing=[number] * fails) == [number]
    assert served() == ({"m/3": 0} if fails else {folder: 2})
    assert ("goes on serving" in route().problem) == fails


@pytest.mark.parametrize("fails", [False, True])
def test_a_deleted_version_serves_until_its_successor_has_rested_and_passed(root, fails):
    shutil.rmtree(root / "m")
    touch(root, "m/4/m.onnx")
    config_file.apply(look(root, M), changing={str(root / "m/4")})
    assert served() == {"m/3": 0}
    settle(root, M, failing=[4] * fails)
    assert served() == {"m/3" if fails else "m/4": 0}


@pytest.mark.parametrize("entry", [MOVED, M | only(9)])
def test_an_edit_that_leaves_nothing_to_serve_is_held_back_until_it_is_undone(root, entry):
    assert settle(root, entry | {"nireq": 2}) == [] and served() == {"m/3": 0}
    assert "no version that its policy serves" in route().problem
    settle(root, M | {"nireq": 2})
    assert served() == {"m/3": 2} and not route().problem


def test_removing_every_folder_unloads_the_model(root):
    for number in "23":
        shutil.rmtree(root / "m" / number)
    settle(root, M)
    assert served() == {} and not route().problem


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("folder", ["new/3", "new/1", "new/none", "elsewhere/1"])
def test_a_model_that_returns_under_another_path_never_serves_its_old_files(root, restart, folder):
    (root / "new").rmdir()
    touch(root, f"{folder}/m.onnx")
    if restart:
        start(root, MOVED)
    else:
        settle(root)
        config_file.apply(look(root, MOVED))
    assert served() == {}
    settle(root, MOVED, failing=[1, 3])
    assert served() == {}


def test_a_restart_checks_only_what_has_changed_and_falls_back_from_damage(root):
    start(root, M)
    assert work() == [] and served() == {"m/3": 0}
    (root / "m/3/m.onnx").write_text("cut")
    settle(root, M, failing=[3])
    start(root, M)
    assert settle(root, M, failing=[3]) == [2, 3] and served() == {"m/2": 0}


def test_a_bad_subconfig_fails_its_entry_and_keeps_its_models(root):
    touch(root, "outer/1/m.onnx")
    inner = config({"name": "inner", "base_path": "../m"})
    (subconfig := root / "outer/subconfig.json").write_text(json.dumps(inner))
    settle(root, M, outer := {"name": "outer"})
    subconfig.write_text("{\n")
    settle(root, outer)
    assert "line 2" in route("outer").problem and route("inner").specs and not route().enabled
    settle(root)
    assert not route("inner").enabled


def test_an_entry_that_returns_with_a_problem_is_not_said_to_be_gone(root):
    settle(root)
    settle(root, M | {"shape": "wide"})
    assert "'wide' is not a shape" in route().absent[3].reason


@pytest.mark.parametrize(("keys", "fails"), [({}, False), (only(4), True)])
def test_a_folder_with_no_model_fails_a_reload_only_if_nothing_else_would_serve(root, keys, fails):
    (root / "m/4").mkdir()
    settle(root, M | keys, failing=[4])
    jobs, origin = Job.objects.count(), Origin(path=str(root / "config.json"))
    found, changed = watcher.reload(origin, seconds=0)
    assert not changed and Job.objects.count() == jobs
    assert bool(reloading.faults_of(found)) == fails


def test_the_watcher_finishes_what_a_reload_began_even_with_polling_off(root, monkeypatch):
    monkeypatch.setattr(watcher.time, "monotonic", lambda: clock)
    clock = 0
    own = start(root, M, poll_seconds=0)
    own.tick()
    watcher.reload(Origin(path=str(write(root, M | only(2)))), seconds=-1)
    assert work() == [2]
    own.tick()
    assert served() == {"m/2": 0} and ConfigFile.objects.get().settled
    write(root)
    clock += 100
    own.tick()
    assert Model.objects.get().enabled
