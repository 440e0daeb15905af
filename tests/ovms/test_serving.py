"""`vinoteca serve` in the place of OpenVINO Model Server."""

import json
import shutil
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from tests import classifiers, encoders, language_models, models
from tests.ovms.files import config, graph, node, pipeline, put, write
from tests.server import VINOTECA, Server, free_port, run, tensor, wait_for

pytestmark = pytest.mark.full

EXAMPLE = Path(__file__).parents[2] / "examples/sentiment"
ZERO = [[0, 0, 0, 0]]
TWICE = pipeline(node("a", "m", x="request.x"), node("b", "m", x="a.y"), name="twice", y="b.y")


class Bare(Server):
    """With no command, as OVMS's image is started."""

    def arguments(self, flags):
        return ["--rest_port", self.port, *flags]


def states(server, name):
    listed = server.http.get("/v1/config").json()[name]["model_version_status"]
    return {int(each["version"]): each["state"] for each in listed}


def answers(server, name, value):
    wait_for(lambda: server.predict(name, ZERO)[0] == value)


@contextmanager
def never_failing(server, *names):
    stop, replies = threading.Event(), []

    def call():
        while not stop.wait(0.01):
            replies.extend(server.infer(name, tensor("x", ZERO)) for name in names)

    (thread := threading.Thread(target=call)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    assert replies and [reply.text for reply in replies if reply.status_code != 200] == []


def test_polling_follows_a_config_map_and_a_repository_without_a_failed_request(tmp_path):
    base, mount = tmp_path / "m", tmp_path / "mount"
    put(base / "1", models.adder(1))
    mount.mkdir()
    (mount / "config.json").symlink_to("..data/config.json")

    def publish(revision, text):  # As the kubelet does.
        (mount / revision).mkdir()
        (mount / revision / "config.json").write_text(text)
        (mount / "..data_tmp").symlink_to(revision)
        (mount / "..data_tmp").replace(mount / "..data")

    entry = {"name": "m", "base_path": "../m"}
    publish("..1", json.dumps(config(entry, pipeline_config_list=[TWICE])))
    flags = ["--config_path", mount / "config.json", "--file_system_poll_wait_seconds", 0.2]
    with Bare(tmp_path / "data", *flags) as server, never_failing(server, "m", "twice"):
        assert server.predict("twice", ZERO) == [2] * 4

        weights = put(tmp_path / "whole", models.adder([[20] * 4])) / "model.bin"
        (base / "stray").mkdir()
        (base / "2").mkdir()
        shutil.copy(weights.with_suffix(".xml"), base / "2")
        (base / "2/model.bin").write_bytes(weights.read_bytes()[:5])
        wait_for(lambda: "version 2 failed its check" in server.log)
        assert states(server, "m") == {1: "AVAILABLE", 2: "LOADING"}
        shutil.copy(weights, base / "2")
        answers(server, "twice", 40)

        (base / "2/model.bin").write_bytes(np.float32([30] * 4).tobytes())
        answers(server, "m", 30)
        shutil.rmtree(base / "2")
        answers(server, "m", 1)
        wait_for(lambda: states(server, "m") == {1: "AVAILABLE", 2: "END"})

        publish("..2", '{\n"model_config_list": [\n')
        wait_for(lambda: "line 3" in server.log)
        entries = entry, {"name": "bad", "base_path": "nowhere"}, entry | {"name": "new"}
        publish("..3", json.dumps(config(*entries, pipeline_config_list=[TWICE])))
        wait_for(lambda: server.http.get("/v2/models/new/ready").status_code == 200)
        assert "nowhere" in server.infer("bad", tensor("x", ZERO)).json()["error"]
        told = ("'stray' in " + str(base), "version 2 failed", "line 3", "nowhere")
        assert [server.log.count(text) for text in told] == [2, 1, 1, 1]  # Two entries have m.
    assert sorted(path.name for path in (base / "1").iterdir()) == ["model.bin", "model.xml"]


def test_reload_is_synchronous_and_says_what_happened(tmp_path):
    for number in (1, 2):
        put(tmp_path / f"m/{number}", models.adder(number))
    path = write(tmp_path, {"name": "m"})
    flags = ["--config_path", path, "--file_system_poll_wait_seconds=0", "--replicas", 2]
    with Server(tmp_path / "data", *flags) as server:

        def reload(**headers):
            return server.http.post("/v1/config/reload", headers=headers)

        assert reload().status_code == 200
        assert reload(origin="https://example.com").status_code == 401
        write(tmp_path, {"name": "m", "model_version_policy": {"specific": {"versions": [1]}}})
        reply = reload()
        assert reply.status_code == 201 and server.predict("m", ZERO) == [1] * 4
        assert reply.json()["m"]["model_version_status"][0]["state"] == "AVAILABLE"

        path.write_text('{"model_config_list": [{"config": {"name": "m", "sape": 1}}]}')
        assert (reply := reload()).status_code == 412 and "`sape`" in reply.text
        write(tmp_path, {"name": "m", "shape": "(1,5)"})
        assert (reply := reload()).status_code == 201, reply.text
        write(tmp_path, {"name": "m", "shape": {"other": "(1,5)"}})
        assert (reply := reload()).status_code == 500 and "'other'" in reply.text
        path.unlink()
        assert reload().json()["error"].startswith("Config file not found or cannot open.")
        write(tmp_path)
        assert reload().status_code == 201 and set(states(server, "m").values()) == {"END"}

        second = run(
            "--rest_port", free_port(), "--config_path", path, "--data_dir", server.data_dir
        )
        assert second.returncode == 1 and "--data_dir of its own" in second.stderr


def test_one_model_from_flags_in_a_read_only_container(tmp_path):
    put(tmp_path / "m/1", models.adder(1, [1, 4]))
    (tmp_path / "key").write_bytes(b"\xef\xbb\xbfsecret\r\n")
    flags = [
        *("--model_name", "m", "--model_path", tmp_path / "m", "--batch_size=1:3", "--nireq", 2),
        *("--plugin_config", '{"CPU_THROUGHPUT_STREAMS": 1}', "--stateful", "false"),
        *("--rest_workers", 8, "--api_key_file", tmp_path / "key", "--log_level", "TRACE"),
        *("--allowed_origins", "https://a.example, https://b.example", "--allow_anonymous"),
        *("--metrics_enable", "--metrics_list", "ovms_streams"),
    ]
    mounts = "for m in / /tmp; do mount --bind $m $m; mount -o remount,bind,ro $m; done"
    mounts += '; mount -t tmpfs -o size=64m none /dev/shm; exec "$@"'
    program = ["unshare", "--map-root-user", "--mount", "sh", "-c", mounts, "sh", *VINOTECA]
    with Bare(tmp_path / "data", *flags, program=program) as server:
        assert server.predict("m", ZERO * 3) == [1] * 12
        assert server.infer("m", tensor("x", ZERO * 4)).status_code == 400
        assert server.log.count("--rest_workers is ignored") == 1
        assert "cannot be written" in server.log and not server.data_dir.exists()
        assert (
            server.metric("ovms_streams") == 1
            and "ovms_requests" not in server.http.get("/metrics").text
        )
        assert server.log_in().get("/admin/").status_code == 200

        for key, status in (("wrong", 401), ("secret", 404)):  # As in OVMS, it guards these alone.
            headers = {"Authorization": f"Bearer {key}"}
            reply = server.http.post("/v3/embeddings", json={"model": "none"}, headers=headers)
            assert reply.status_code == status
        for origin, allowed in (("https://b.example", True), ("https://c.example", False)):
            asking = {"origin": origin, "access-control-request-method": "POST"}
            for reply in (
                server.infer("m", tensor("x", ZERO), headers={"origin": origin}),
                server.http.options("/v3/chat/completions", headers=asking),
            ):
                assert (reply.headers.get("access-control-allow-origin") == origin) == allowed
        reply = server.api.get("models/", headers={"origin": "https://b.example"})
        assert "access-control-allow-origin" not in reply.headers


def test_a_public_address_with_no_way_in_says_what_to_add(tmp_path):
    # In a network of its own, so that it is public to nobody.
    flags = ["--config_path", write(tmp_path), "--rest_bind_address", "0.0.0.0"]
    server = Bare(tmp_path / "data", *flags, seed=False, program=["unshare", "-rn", *VINOTECA])
    assert server.process.wait(60) == 1
    assert "--allow_anonymous" in server.log and "--api_key_file" in server.log
    assert "Password" not in server.log


@pytest.mark.full
def test_a_key_that_only_a_first_start_takes_is_no_way_in_later(tmp_path):
    with Server(tmp_path / "data", "--no_worker", seed=False):
        pass
    flags = ["--config_path", write(tmp_path), "--rest_bind_address", "0.0.0.0"]
    server = Bare(tmp_path / "data", *flags, program=["unshare", "-rn", *VINOTECA])
    assert (server.process.wait(60), "there is none yet" in server.log) == (1, True)


def test_graphs_and_the_example_pipeline_are_served(tmp_path):
    root = shutil.copytree(EXAMPLE, tmp_path / "example", ignore=shutil.ignore_patterns("models"))
    (root / "models/sst2").mkdir(parents=True)
    classifiers.letters(root / "models/sst2/1")
    (root / "chat").mkdir()
    language_models.babbler(root / "chat/model.gguf")
    encoders.embedder(root / "embed")
    encoders.reranker(root / "rerank")
    graphs = {
        "chat": ("HttpLLMCalculator", "LLMCalculatorOptions", "max_tokens_limit: 5"),
        "embed": ("EmbeddingsCalculatorOV", "EmbeddingsCalculatorOVOptions", "pooling: MEAN"),
        "rerank": ("RerankCalculatorOV", "RerankCalculatorOVOptions", ""),
    }
    for name, (*kinds, options) in graphs.items():
        (root / name / "graph.pbtxt").write_text(graph(*kinds, f'models_path: "./" {options}'))
    content = json.loads((root / "config.json").read_text("utf-8"))
    content["mediapipe_config_list"] = [{"name": name} for name in graphs]
    (root / "config.json").write_text(json.dumps(content))
    flags = ["--config_path", "config.json", "--log_path", "log", "--cache_dir", "compiled"]
    with Server(tmp_path / "data", *flags, cwd=root) as server:

        def post(route, **body):
            return server.http.post(route, json=body)

        reply = post("/v1/models/sentiment:predict", instances=["a a b", "b"]).json()
        assert [row["label"] for row in reply["predictions"]] == ["a", "b"]
        reply = server.infer("sentiment", tensor("text", ["b b"], "BYTES")).json()
        assert reply["outputs"][1]["data"] == pytest.approx([classifiers.softmax([0, 2])[1]])
        assert server.http.get("/v2/models/sentiment").json()["versions"] == ["1"]
        assert "text" in server.http.get("/v1/models/sentiment/metadata").text

        asks = (post("/v3/completions", model="chat", prompt="a", max_tokens=n) for n in (5, 6))
        assert [reply.status_code for reply in asks] == [200, 400]
        vector = post("/v3/embeddings", model="embed", input="a b").json()["data"][0]["embedding"]
        assert vector == pytest.approx(encoders.unit(encoders.token_vectors("a b").mean(0)), 1e-4)
        assert post("/v3/rerank", model="rerank", query="a", documents=["a"]).status_code == 200
        assert list((root / "compiled").rglob("*.blob"))
        assert "sst2 version 1 is ready" in (root / "log").read_text("utf-8")

        nodes = root / "nodes.py"
        nodes.write_text(
            nodes.read_text("utf-8").replace("names[str(index)]", "names[str(index)] * 2")
        )
        wait_for(lambda: '"bb"' in post("/v1/models/sentiment:predict", instances=["b"]).text)


def test_an_exported_registry_serves_the_same(tmp_path):
    with Server(tmp_path / "data") as server:
        server.serve(
            "m", models.save(models.adder(1), tmp_path), batch_size="1:2", isolation="none"
        )
        server.add("m", models.save(models.adder(5), tmp_path))
        server.serve("m/1", [models.linear_onnx(tmp_path / "linear.onnx")], max_batch_size=3)
        server.api.post("models/m/rollback/").raise_for_status()
        server.api.put("pipelines/twice/", json=TWICE).raise_for_status()
        server.settled("models/twice/")
        answers(server, "twice", 2)
        exported = run("export", tmp_path / "out", "--data_dir", server.data_dir)
    assert "the alias default" in exported.stderr and "max_batch_size" in exported.stderr
    assert "isolation" in exported.stderr
    assert "isolation" not in (tmp_path / "out/config.json").read_text("utf-8")
    assert "not empty" in run("export", tmp_path / "out", "--data_dir", server.data_dir).stderr
    with Server(tmp_path / "new", "--config_path", tmp_path / "out/config.json") as server:
        assert server.predict("twice", ZERO) == [2] * 4
        assert server.predict("m/1", ZERO) == list(models.BIAS)
        assert server.infer("m", tensor("x", ZERO * 3)).status_code == 400
    with Server(tmp_path / "new") as server:  # Without its file, its models are retired.
        assert states(server, "m") == {1: "END"}
        assert server.api.delete("models/m/").is_success
    assert (tmp_path / "out/models/m/1/model.xml").exists()
