import logging
import shutil
import socket
import subprocess
import sys
import threading

import httpx
import numpy as np
import pytest

from inference.protocols.tfs import reload
from tests import models
from tests.ovms import files
from tests.server import environment, wait_for
from vinoteca import Server, ServingError

X = {"x": np.zeros((1, 4), np.float32)}
ENTRY = {"name": "add", "base_path": "add"}

# In a process of its own, so that what other tests imported or started does not count.
TWO_LIVES = """
import sys, threading
import httpx, numpy, psutil
import vinoteca
assert "openvino" not in sys.modules

x, kept = {"x": numpy.zeros((1, 4), "float32")}, []
for ports in ({}, {"rest_port": 0, "port": 0}):
    with vinoteca.Server(sys.argv[1], **ports) as server:
        assert server.infer("p", x)["y"].tolist() == [[4] * 4]
        server.submit("slow", x, callback=(finished := []).append)
        kept.append(server.generate("babbler", "a", max_tokens=1000, ignore_eos=True))
        kept.append(server.submit("add", {}).exception())  # Its traceback holds the model.
        if ports:
            body = {"model": "babbler", "messages": [{"role": "user", "content": "a"}]}
            body |= {"max_tokens": 2, "response_format": {"type": "json_object"}}
            url = f"http://127.0.0.1:{server.rest_port}/v1/chat/completions"
            httpx.post(url, json=body, trust_env=False, timeout=60).raise_for_status()
    assert finished[0].result()["y"].shape == (1, 4)
    assert threading.enumerate() == [threading.main_thread()], threading.enumerate()
    assert not psutil.Process().children(), psutil.Process().children()
    assert not psutil.Process().net_connections()
    assert not {"django", "celery"} & sys.modules.keys() or ports
vinoteca.Server(model_path=sys.argv[2])  # Never closed, and Python still exits cleanly.
"""
IN_DJANGO = """
import os, signal, sys, threading, django
from django.conf import settings
from django.http import JsonResponse
from django.test import Client
from django.urls import path
from vinoteca import Server, ServingError

settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"])
django.setup()
server = Server(model_path=sys.argv[1], rest_port=0)
view = lambda request: JsonResponse({"y": server.infer("add", {"x": [[1, 2, 3, 4]]})["y"].tolist()})
urlpatterns = [path("", view)]
assert Client().get("/").json() == {"y": [[3, 4, 5, 6]]}
assert not settings.INSTALLED_APPS and "vinoteca.settings" not in sys.modules

if not (child := os.fork()):  # As gunicorn does with --preload.
    signal.alarm(60)
    try:
        server.infer("add", {})
    except ServingError as error:
        sys.exit("after the fork" not in str(error))
assert os.waitpid(child, 0)[1] == 0

def after_the_main_thread():
    threading.main_thread().join()
    rows = server.submit("add", {"x": [[1, 2, 3, 4]] * 5000}).result(60)["y"]
    assert rows.shape == (5000, 4)

threading.Thread(target=after_the_main_thread).start()
"""


def python(script, *arguments):
    command = [sys.executable, "-W", "error::ResourceWarning", "-c", script, *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, encoding="utf-8", timeout=180, env=environment()
    )
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr


def added(server, **options):
    return server.infer("add", X, **options)["y"][0, 0]


@pytest.mark.xdist_group("library")
@pytest.mark.full
def test_closing_leaves_nothing_and_a_new_server_starts(config):
    python(TWO_LIVES, config, config.parent / "add")


@pytest.mark.xdist_group("library")
def test_it_works_inside_another_django_project_that_forks_and_has_threads(config):
    python(IN_DJANGO, config.parent / "add")


def test_one_model_may_be_a_file_a_folder_or_a_folder_of_versions(tmp_path):
    onnx = models.linear_onnx(tmp_path / "linear.onnx")
    with Server(model_path=onnx, settings={"batch_size": 2, "max_queue_size": 5}) as server:
        assert server.model_metadata("linear").inputs[0].shape == (2, 4)
    assert not server.live and not server.ready
    with pytest.raises(ServingError, match="closed") as raised:
        server.infer("linear", X)
    assert raised.value.code == "not_ready"
    server.close()
    folder = files.put(tmp_path / "versions/3", models.adder(3))
    for path, version in ((folder, 1), (folder.parent, 3)):
        with Server(model_path=path, model_name="add") as server:
            assert server.infer("add", X).model_version == version


def test_a_start_that_fails_says_why_and_leaves_nothing(tmp_path):
    folder = files.put(tmp_path / "add", models.adder(1))
    files.touch(tmp_path, "bad.json", "bad.onnx")
    before = set(threading.enumerate())
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, kind, words in [
            ({}, ValueError, "either config_path or model_path"),
            ({"config_path": tmp_path / "none.json"}, ServingError, "none.json"),
            ({"config_path": tmp_path / "bad.json"}, ServingError, "line 1"),
            ({"model_path": tmp_path / "none"}, ServingError, "No such file"),
            ({"model_path": tmp_path / "bad.onnx"}, ServingError, "could not read"),
            ({"model_path": folder, "settings": {"speed": 1}}, ValueError, "no setting 'speed'"),
            ({"model_path": folder, "settings": {"shape": "big"}}, ServingError, "shape"),
            ({"model_path": folder, "settings": {"max_queue_size": "x"}}, ValueError, "max_queue"),
            ({"model_path": folder, "port": 0, "grpc_bind_address": "::"}, ValueError, "api_key"),
            ({"model_path": folder, "port": 70000}, ValueError, "65535"),
            ({"model_path": folder, "rest_port": taken.getsockname()[1]}, OSError, "in use"),
            ({"model_path": folder, "port": taken.getsockname()[1]}, OSError, "in use"),
        ]:
            with pytest.raises(kind, match=words):
                Server(**arguments)
    assert {each for each in threading.enumerate() if "slot" not in each.name} <= before


def test_reload_follows_the_file_and_a_bad_edit_changes_nothing(tmp_path):
    files.put(tmp_path / "add/1", models.adder(1))
    path = files.write(tmp_path, ENTRY)
    with Server(path, file_system_poll_wait_seconds=0) as server:
        assert server.reload() is False
        files.put(tmp_path / "add/2", models.adder(2))
        assert added(server) == 1
        assert server.reload() is True
        assert added(server) == 2
        wait_for(lambda: server.model_state("add", 1).state == "END")

        files.touch(tmp_path, "add/3/model.onnx", "other/1/model.onnx")
        (tmp_path / "empty").mkdir()
        for entry in ({}, {"base_path": "other"}, {"base_path": "empty"}, {"shape": "big"}):
            files.write(tmp_path, ENTRY | entry)
            with pytest.raises(ServingError) as raised:
                server.reload()
            assert (raised.value.code, added(server)) == ("reload_failed", 2)
        path.write_text("{")
        with pytest.raises(ServingError) as raised:
            server.reload()
        assert (raised.value.code, added(server)) == ("invalid_config", 2)

        files.write(tmp_path)
        server.reload()
        with pytest.raises(ServingError, match="no longer in the config file"):
            added(server)


def test_only_the_reload_route_gives_up_on_slow_loads(tmp_path, monkeypatch):
    monkeypatch.setattr(reload, "TIMEOUT_SECONDS", -1)
    files.put(tmp_path / "add/1", models.adder(1))
    with Server(files.write(tmp_path, ENTRY), file_system_poll_wait_seconds=0) as server:
        assert added(server) == 1
        files.put(tmp_path / "add/2", models.adder(2))
        assert server.reload() is True
        assert added(server) == 2


def test_polling_swaps_versions_with_no_gap(tmp_path):
    files.put(tmp_path / "add/1", models.adder(1))
    with Server(files.write(tmp_path, ENTRY), file_system_poll_wait_seconds=0.05) as server:
        files.put(tmp_path / "add/2", models.adder(2))
        shutil.rmtree(tmp_path / "add/1")
        wait_for(lambda: added(server) == 2)


def test_the_cache_and_the_log_go_where_they_are_told(tmp_path):
    folder, log = files.put(tmp_path / "add", models.adder(1)), tmp_path / "server.log"
    handlers = list(logging.getLogger("inference").handlers)
    for _ in range(2):
        Server(model_path=folder, cache_dir=tmp_path / "cache", log_path=log).close()
    assert list((tmp_path / "cache").rglob("*.blob"))
    assert log.read_text("utf-8").count("Loaded 'add' version 1") == 2
    assert "from the compile cache" in log.read_text("utf-8")
    assert logging.getLogger("inference").handlers == handlers


def test_a_key_guards_the_ports_and_not_the_program(tmp_path):
    folder = files.put(tmp_path / "add", models.adder(1))
    with Server(model_path=folder, rest_port=0, api_key="a secret") as server:
        url = f"http://127.0.0.1:{server.rest_port}/v2/models/add"
        for key, status in (("wrong", 401), ("a secret", 200)):
            headers = {"Authorization": f"Bearer {key}"}
            assert httpx.get(url, headers=headers, trust_env=False).status_code == status
        assert added(server) == 1


def test_a_rest_port_leaves_the_programs_own_uvicorn_log_alone(tmp_path, caplog, monkeypatch):
    access = logging.getLogger("uvicorn.access")
    monkeypatch.setattr(access, "propagate", True)
    caplog.set_level(logging.INFO, "uvicorn.access")
    with Server(model_path=files.put(tmp_path / "add", models.adder(1)), rest_port=0) as server:
        httpx.get(f"http://127.0.0.1:{server.rest_port}/metrics", trust_env=False)
        access.info("Theirs")
    assert [r.message for r in caplog.records if r.name.startswith("uvicorn")] == ["Theirs"]
