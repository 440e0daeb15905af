"""Threads follow a container's CPU quota. The groups' files are written here."""

import os

import pytest

from inference.engine.graph import loading
from inference.engine.runtime import genai
from inference.process import cores
from tests import language_models, models
from tests.kinds.test_plain_pipeline import answer, order, run, start

THREADS = "INFERENCE_NUM_THREADS"


@pytest.fixture
def groups(tmp_path, monkeypatch):
    """Writes this process's groups, on a machine that shows 64 cores."""
    monkeypatch.setattr(cores, "ROOT", tmp_path)
    monkeypatch.setattr(cores, "_replicas", 1)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(64)))

    def write(files, membership="0::/"):
        files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
        for name, text in (files | {"proc/self/cgroup": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("membership", "files", "threads"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "25000 10000"}, 3),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/", {"cpu.max": "6400000 100000"}, None),
        ("0::/", {"cpu.max": ""}, None),
        ("0::/pod/app", {"pod/cpu.max": "300000 100000", "pod/app/cpu.max": "max 100000"}, 3),
        ("0::/pod/app", {"pod/cpu.max": "800000 100000", "pod/app/cpu.max": "400000 100000"}, 4),
        ("0::/pod/app", {"pod/other/cpu.max": "100000 100000"}, None),
        ("4:cpu,cpuacct:/docker/1f\n0::/", version_1("cpu,cpuacct", 150_000), 2),
        ("4:cpuacct,cpu:/a/b", version_1("cpu/a", 500_000) | version_1("cpu/a/b", -1), 5),
        ("4:cpu:/\n3:cpuset:/a", version_1("cpu", -1) | version_1("cpu/a", 100_000), None),
    ],
)
def test_the_least_quota_is_found_and_rounded_up(groups, membership, files, threads):
    groups(files, membership)
    assert (cores.thread_limit(), cores.usable()) == (threads, threads or 64)


@pytest.mark.parametrize(("replicas", "threads"), [(1, "7"), (3, "2"), (8, "1")])
def test_replicas_divide_the_quota_and_a_variable_wins(groups, monkeypatch, replicas, threads):
    groups({"cpu.max": "700000 100000"})
    monkeypatch.setattr(os, "environ", {"OMP_NUM_THREADS": "16"})
    cores.follow_quota(replicas)
    assert os.environ == {"OMP_NUM_THREADS": "16", "RAYON_NUM_THREADS": threads}


@pytest.mark.parametrize(
    ("config", "threads", "streams"),
    [
        ({}, 1, 1),
        ({"PERFORMANCE_HINT": "THROUGHPUT"}, 1, 1),
        ({THREADS: 2}, 2, 1),
        ({"NUM_STREAMS": 2}, 2, 2),
    ],
)
def test_a_model_is_compiled_for_the_quota_unless_it_says_otherwise(
    groups, tmp_path, config, threads, streams
):
    source = models.source(models.save(models.adder(1), tmp_path)[0], plugin_config=config)
    loading.compile_model(loading.read_model(source), source)  # As by a worker with no quota.
    groups({"cpu.max": "50000 100000"})
    compiled = loading.compile_model(loading.read_model(source), source)
    names = (THREADS, "OPTIMAL_NUMBER_OF_INFER_REQUESTS", "ENABLE_CPU_PINNING", "LOADED_FROM_CACHE")
    assert [compiled.get_property(name) for name in names] == [threads, streams, False, True]


def test_the_cpus_part_of_a_split_model_follows_the_quota(groups, tmp_path):
    groups({"cpu.max": "100000 100000"})
    settings = {"target_device": "HETERO:CPU", "plugin_config": {"PERFORMANCE_HINT": "THROUGHPUT"}}
    source = models.source(models.save(models.adder(1), tmp_path)[0], **settings)
    compiled = loading.compile_model(loading.read_model(source), source)
    assert compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS") == 1


def test_a_language_model_and_its_sampler_follow_the_quota(groups, tmp_path, monkeypatch):
    groups({"cpu.max": "100000 100000"})
    real, asked = genai().ContinuousBatchingPipeline, {}

    def noting(model, config, device, properties, tokenizer_properties):
        asked.update(properties, tokenizer=tokenizer_properties[THREADS])
        return real(model, config, device, properties, tokenizer_properties=tokenizer_properties)

    monkeypatch.setattr(genai(), "ContinuousBatchingPipeline", noting)
    scheduler = start(language_models.stutterer(tmp_path / "m.gguf"))
    assert answer(run(scheduler, order(1, "a", max_tokens=2)))[0] == "abab"
    assert [int(asked[name]) for name in (THREADS, "sampler_num_threads", "tokenizer")] == [1] * 3
