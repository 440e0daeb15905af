"""NNCF on a running server. A `min_speedup` of 0 or 1,000 keeps the clock out of the verdict."""

import numpy as np
import pytest

from inference.engine.runtime import ops
from tests import models
from tests.quality import files
from tests.quality.test_serving import ended
from tests.server import KEY, run, tensor, wait_for

pytestmark = pytest.mark.full

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.normal(size=(60, 32)).astype(np.float32)
FIRST, SECOND, THIRD = (
    RANDOM.normal(size=shape).astype(np.float32) / 6 for shape in ((32, 32), (32, 256), (256, 8))
)


def with_an_outlier():
    """Half of the last layer's input is huge and unused, so INT8 rounds the other half to 0."""
    offset, third = np.zeros(256, np.float32), THIRD.copy()
    offset[:128], third[:128] = 5000, 0

    def layers(x):
        x = ops.relu(ops.matmul(x, FIRST, False, False))
        x = ops.relu(ops.add(ops.matmul(x, SECOND, False, False), offset))
        return ops.softmax(ops.matmul(x, third, False, False), 1)

    return models.unary(layers, (-1, 32))


def optimize(server, name, **order):
    reply = server.api.post("optimizations/", json={"model": name, "test_set": "golden", **order})
    assert reply.status_code == 202, reply.text
    return ended(server, f"optimizations/{reply.json()['id']}/")


def test_a_sensitive_layer_stays_in_floats_and_the_settings_apply_once(server, name, tmp_path):
    server.serve(name, models.save(with_an_outlier(), tmp_path), mean="100", scale="50")
    np.savez(tmp_path / "set.npz", x=np.tile(ROWS * 50 + 100, (2, 1)))
    files.send(server, name, tmp_path / "set.npz").raise_for_status()

    found = optimize(server, name, max_drop=0.1, min_speedup=0)
    assert (found["state"], found["version"]) == ("succeeded", 2), str(found)
    assert (found["calibrated"], found["judged"]) == (30, 30)  # The repeated rows are left out.
    assert found["attempts"][0]["agreement"] < 0.8 and found["agreement"] >= 0.9

    version = server.settled(f"models/{name}/versions/2/")
    assert (version["serving"], version["optimized_from"]) == (True, 1)
    assert version["size"] == found["size"]
    x = tensor("x", (ROWS[:1] * 50 + 100).tolist())
    live, tried = (server.infer(each, x).json() for each in (name, f"{name}/versions/2"))
    assert (live["model_version"], tried["model_version"]) == ("1", "2")
    assert np.allclose(live["outputs"][0]["data"], tried["outputs"][0]["data"], atol=0.01)


def test_the_command_takes_captured_requests_and_adds_nothing_that_is_not_faster(
    server, name, tmp_path
):
    layer = models.unary(lambda x: ops.matmul(x, FIRST, False, False), (-1, 32))
    server.serve(name, models.save(layer, tmp_path), capture_percent=100)
    for row in ROWS[:12]:
        server.predict(name, [row.tolist()])
    wait_for(
        lambda: len(server.api.get("requests/", params={"model": name}).json()["results"]) > 11
    )
    flags = "--max_drop", 1, "--min_speedup", 1000, "--url", server.url
    done = run("optimize", name, *flags, VINOTECA_API_KEY=KEY)
    assert done.returncode == 1 and "Nothing was added. The fastest variant" in done.stderr
    assert server.api.get(f"models/{name}/versions/2/").status_code == 404
