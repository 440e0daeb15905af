import pytest

from tests.faults.probes import ZEROS
from tests.ovms import files
from tests.server import Server, tensor, wait_for

pytestmark = pytest.mark.full

HANGS = "import threading\ndef run(inputs, params):\n    threading.Event().wait()\n"


def test_a_node_that_hangs_in_a_call_or_in_its_import_does_not_hold_up_the_exit(tmp_path):
    ports = {"x": {"datatype": "FP32", "shape": "(-1,4)"}}
    node = files.node("a", "custom hangs", gives="x", x="request.x")
    (tmp_path / "nodes.py").write_text(HANGS)
    config = files.write(
        tmp_path,
        pipeline_config_list=[files.pipeline(node, x="a.x")],
        custom_node_library_config_list=[
            {"name": "hangs", "base_path": "nodes.py:run", "inputs": ports, "outputs": ports}
        ],
    )
    with Server(tmp_path / "data", "--config_path", config, "--no_worker") as server:
        for _ in range(6):  # More than it has threads.
            reply = server.infer("p", tensor("x", ZEROS), parameters={"timeout": 100_000})
            assert reply.status_code == 504
        (tmp_path / "nodes.py").write_text(f"{HANGS}print('importing', flush=True)\nrun(0, 0)\n")
        wait_for(lambda: "importing" in server.log)
    assert server.process.returncode == 0
