"""Tensor models on each device. The NPU's rules hold anywhere; a plugin runs where it exists."""

import numpy as np
import pytest

from inference.engine import machine
from inference.engine.errors import LoadError
from inference.engine.execution.runner import Runner
from registry.contract import devices
from tests import models


def on(*targets):
    return [pytest.param(target, marks=pytest.mark.accelerator) for target in targets]


def require(target):
    wanted = devices.members(target)[0]
    if wanted != "AUTO" and not devices.placements(wanted, machine.present_devices()):
        pytest.skip(f"needs a {wanted}; this machine has {', '.join(machine.present_devices())}")


@pytest.mark.parametrize(
    "target",
    [
        *("CPU", "AUTO:CPU", "HETERO:CPU"),
        *on("GPU", "GPU.0", "GPU.1", "AUTO:GPU,CPU", "HETERO:GPU,CPU", "NPU", "AUTO:NPU,CPU"),
    ],
)
def test_a_model_runs_on_the_device_that_it_names_and_says_so(target, tmp_path):
    require(target)
    spec = models.spec(models.adder(1), tmp_path, target_device=target, shape="(2,4)")
    runner = Runner(spec)
    (outputs,) = runner.run(0, [[np.ones((2, 4), np.float32)]], lambda _: True)
    assert outputs[0].tolist() == [[2] * 4] * 2
    assert runner.device.startswith(devices.members(target)[0][:3])
    assert runner.from_cache


@pytest.mark.parametrize(
    "config", [{}, {"PERFORMANCE_HINT": "CUMULATIVE_THROUGHPUT"}, {"GPU_QUEUE_THROTTLE": "LOW"}]
)
def test_auto_passes_over_a_device_that_is_not_there(tmp_path, config):
    settings = {"target_device": "AUTO:GPU.57,CPU", "plugin_config": config}
    assert Runner(models.spec(models.adder(1), tmp_path, **settings)).device == "CPU"


@pytest.mark.parametrize("target", ["NPU", "HETERO:NPU,CPU"])
@pytest.mark.parametrize(("shape", "shown"), [("[?,4]", "[-1, 4]"), ("[1..8,4]", "[1:8, 4]")])
def test_an_npu_is_given_only_static_shapes(tmp_path, target, shape, shown):
    with pytest.raises(LoadError) as refusal:
        models.spec(models.adder(1, shape), tmp_path, target_device=target)
    assert f"An NPU needs static shapes, but 'x' is {shown}." in str(refusal.value)
    assert '{"x": "(1,4)"}' in str(refusal.value)


def test_auto_passes_over_an_npu_for_dynamic_shapes(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "present_devices", lambda: {"CPU": "", "NPU": ""})
    spec = models.spec(models.adder(1), tmp_path, target_device="AUTO:NPU,CPU")
    assert Runner(spec).device == "CPU"
