"""Memory levels off."""

from itertools import product

import numpy as np
import psutil
import pytest

from inference.engine.runtime import ops
from tests import models
from tests.faults.probes import connect, gives, heavy
from tests.server import wait_for

pytestmark = pytest.mark.full


def megabytes(server):
    return psutil.Process(server.process.pid).memory_info().rss / (1 << 20)


def test_200_reloads_keep_neither_memory_nor_threads_nor_files(victim, name, tmp_path):
    victim.api.post("models/", json={"name": name, "model_version_policy": {"all": {}}})
    for amount in range(1, 5):
        victim.upload(name, models.save(heavy(amount, 2), tmp_path)).raise_for_status()
    wait_for(lambda: victim.api.get(f"models/{name}/").json()["serving"] == [1, 2, 3, 4])
    process = psutil.Process(victim.process.pid)

    def loads():
        return victim.log.count(f"Loaded '{name}'")

    def reload(times):
        for _ in range(times // 4):
            wanted = loads() + 4
            with connect(victim) as database, database:  # What checks commit, each in a second.
                database.execute(
                    "UPDATE registry_version SET passed_job = passed_job + 1 "
                    "WHERE model_id = (SELECT id FROM registry_model WHERE name = ?)",
                    [name],
                )
                database.execute("UPDATE registry_revision SET number = number + 1")
            wait_for(lambda wanted=wanted: gives(victim, name, 4) and loads() >= wanted)
        return np.array([megabytes(victim), process.num_threads(), process.num_fds()])

    early, late = reload(40), reload(160)
    assert (late - early < [40, 40, 20]).all()  # A copy takes 4 MiB, and has a thread.


def test_ever_changing_shapes_do_not_take_ever_more_memory(victim, name, tmp_path):
    def convolve(x):
        for channels in range(2, 6):
            kernel = np.ones((channels + 1, channels, 3, 3), np.float32)
            x = ops.relu(ops.convolution(x, kernel, [1, 1], [1, 1], [1, 1], [1, 1]))
        return ops.reduce_mean(x, np.int64([2, 3]))

    def send(sizes):
        for size in sizes:
            assert victim.predict(name, np.zeros((1, 2, *size)).tolist()) == [0] * 6
        return megabytes(victim)

    victim.serve(name, models.save(models.unary(convolve, (1, 2, -1, -1)), tmp_path))
    sizes = np.random.default_rng(0).permutation(list(product(range(4, 34), repeat=2)))
    early, late = send(sizes[:400]), send(sizes[400:])
    assert late - early < 40
