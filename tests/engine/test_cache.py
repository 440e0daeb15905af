import os
from pathlib import Path

import pytest
from msgspec.structs import replace

from inference.engine.execution.runner import Runner
from inference.engine.graph import cache
from inference.engine.runtime import ov
from tests import models


@pytest.fixture
def source(tmp_path):
    def source(version, **settings):
        plain = models.source("model.xml", **settings)
        return replace(plain, cache_dir=str(tmp_path / (version * 32)), cache_limit=250)

    return source


def write(source, size=100, device="CPU"):
    with cache.entry(source, device) as path:
        (path / "model.blob").write_bytes(bytes(size))
    return path


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("device", ["CPU", "AUTO", "HETERO:CPU"])
def test_a_replica_loads_what_the_job_compiled(tmp_path, device, quick):
    spec = models.spec(models.adder(1), tmp_path, quick=quick, target_device=device)
    assert Runner(spec).from_cache
    cache.clear(spec.source)
    assert not Runner(spec).from_cache


def test_the_cache_keeps_only_a_versions_latest_settings(tmp_path):
    path = models.save(models.adder(1), tmp_path)[0]
    for size in "123":
        models.inspect(path, batch_size=size)
    assert len(list(Path(models.source(path).cache_dir).rglob("*.blob"))) == 1


def test_an_entry_is_keyed_by_files_settings_device_and_openvino(source, monkeypatch):
    paths = [
        write(source("a"), 1),
        write(replace(source("a"), checksum="other"), 1),
        write(source("a", batch_size="2"), 1),
        write(source("a"), 1, device="GPU"),
    ]
    assert write(source("a", max_queue_size=3), 1) == paths[0]
    monkeypatch.setattr(ov, "get_version", lambda: "next")
    paths.append(write(source("a"), 1))
    assert len(set(paths)) == 5

    cache.drop_others(source("a"))  # As in a rollout, where the old OpenVINO still serves.
    assert all(path.exists() for path in paths)


def test_what_was_used_longest_ago_is_pruned(source):
    first, second = write(source("a")), write(source("b"))
    for age, path in enumerate([first, second]):
        os.utime(path, (age, age))
    with cache.entry(source("a"), "CPU"):
        pass
    third = write(source("c"))
    assert [path.exists() for path in (first, second, third)] == [True, False, True]


def test_pruning_spares_an_entry_that_is_being_read_and_the_new_one(source):
    idle, busy = write(source("a")), write(source("b"))
    with cache.entry(source("b"), "CPU"):
        huge = write(source("c"), 1000)
    assert [path.exists() for path in (idle, busy, huge)] == [False, True, True]


@pytest.mark.parametrize("name", ["docs/images", f"{'a' * 32}/notes", "notes/20260101-backup"])
def test_pruning_leaves_what_it_did_not_write(source, tmp_path, name):
    (tmp_path / name).mkdir(parents=True)
    (own := tmp_path / name / "file").write_bytes(bytes(1000))
    write(source("c"))
    assert own.exists()
