"""Data that each release wrote, on real servers of this one."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests import models
from tests.chats import user
from tests.data.frozen import RELEASES, ZEROS, assert_all_is_there, thaw
from tests.server import Server, run, wait_for
from vinoteca import __version__


def test_this_release_has_been_frozen():
    assert __version__ in RELEASES, "run `python -m tests.data.freeze`"


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.full
def test_a_releases_data_folder_is_served_and_its_queued_job_runs(release, tmp_path):
    metadata = thaw(release, tmp_path)
    with Server(tmp_path / "data", seed=False) as server:
        assert_all_is_there(server, metadata)
        body = {"model": "talker", "messages": user("a"), "temperature": 0}
        (choice,) = server.http.post("/v1/chat/completions", json=body).json()["choices"]
        assert choice["message"]["content"] == "ababab"
        assert server.settled("models/late/")["serving"] == [1]
        assert server.predict("late", ZEROS) == [9] * 4


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.full
def test_a_releases_backup_replaces_a_serving_registry_with_no_request_dropped(release, tmp_path):
    metadata, data, done = thaw(release, tmp_path), tmp_path / "live", threading.Event()

    def call():
        answers = []
        while not done.wait(0.05) and len(answers) < 5000:
            answers.append(server.predict("adder", ZEROS)[0])
        return answers

    with Server(data) as server, ThreadPoolExecutor(1) as client:
        # Its name and number are in the backup too, and its ids are another model's there.
        server.serve("adder", models.save(models.adder(100), tmp_path))
        (old_folder,) = (data / "models").iterdir()
        with closing(server.log_in()) as admin:
            key = admin.post("/api/keys/", json={"name": "new", "scopes": ["read"]}).json()["key"]
            calling = client.submit(call)
            try:
                result = run("restore", tmp_path / "backup.zip", "--replace", "--data_dir", data)
                assert "Restored 7 models with 10 versions" in result.stdout, result.stderr
                assert_all_is_there(server, metadata)
            finally:
                done.set()
            assert admin.get("/api/models/").status_code == 401
        answers = calling.result()
        # Until version 2 is loaded, the default stays with version 1, whose files are exchanged.
        assert [*dict.fromkeys(answers)] in ([100, 2], [100, 1, 2])
        assert server.predict("adder/versions/1", ZEROS) == [1] * 4
        refused = server.http.get("/api/models/", headers={"Authorization": f"Bearer {key}"})
        assert (refused.status_code, old_folder.exists()) == (401, False)
        wait_for(lambda: server.api.get("models/late/").json()["serving"])
        assert "Traceback" not in server.log
