import pytest

from inference.engine.runtime import ops, ov
from tests import language_models, models
from tests.ovms import files
from vinoteca import Server

WIDE = 1 << 15  # Of floats: more than is ever copied.
NODES = """
import time

def slow(inputs, params):
    time.sleep(0.3)
    return {"y": inputs["x"]}
"""


def described():
    x = models.parameter("x", [ov.Dimension(1, 8), 4])
    model = models.build([x], y=ops.relu(x))
    model.set_rt_info("cat dog", ["model_info", "labels"])
    return model


@pytest.fixture(scope="package")
def config(tmp_path_factory):
    root = tmp_path_factory.mktemp("library")
    built = {
        "add/1": models.adder(1),
        "add/2": models.adder(2),
        "two/1": models.sum_and_difference(),
        "wide/1": models.adder(1, (1, WIDE)),
        "echo/1": models.echo(),
        "same/1": models.passthrough([-1]),
        "total/1": models.accumulator(),
        "positions/1": models.positions(),
        "described/1": described(),
    }
    for folder, model in built.items():
        files.put(root / folder, model)
    files.touch(root, "broken/1/model.onnx")
    (root / "babbler/1").mkdir(parents=True)
    language_models.babbler(root / "babbler/1/model.gguf")
    (root / "nodes.py").write_text(NODES)
    keys = {"add": {"model_version_policy": {"all": {}}}, "total": {"stateful": True}}
    names = sorted({folder.partition("/")[0] for folder in built} | {"broken", "babbler"})
    twice = files.pipeline(
        files.node("a", "add", x="request.x"), files.node("b", "add", x="a.y"), y="b.y"
    )
    slow = files.pipeline(files.node("a", "custom slow", x="request.x"), name="slow", y="a.y")
    library = {
        "name": "slow",
        "base_path": "nodes.py:slow",
        "inputs": {"x": {"datatype": "FP32", "shape": "(-1,4)"}},
        "outputs": {"y": {"datatype": "FP32", "shape": "(-1,4)"}},
    }
    return files.write(
        root,
        *({"name": name, "base_path": name, **keys.get(name, {})} for name in names),
        pipeline_config_list=[twice, slow],
        custom_node_library_config_list=[library],
    )


@pytest.fixture(scope="package")
def library(config):
    with Server(config, rest_port=0, port=0, file_system_poll_wait_seconds=0) as server:
        yield server
