"""Pulls, from a hub on loopback."""

import signal
import subprocess
from contextlib import closing

import pytest

from tests import encoders, language_models
from tests.hub import TOKEN, Hub
from tests.server import KEY, VINOTECA, Server, environment, run, wait_for

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("pull")]


@pytest.fixture(scope="module")
def hub():
    with closing(Hub()) as hub:
        yield hub


@pytest.fixture(scope="module")
def variables(hub, tmp_path_factory):
    return {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path_factory.mktemp("home")), "HF_TOKEN": ""}


@pytest.fixture(scope="module")
def puller(variables, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("data"), **variables) as server:
        yield server


def test_a_pull_shows_progress_holds_up_no_check_and_records_its_source(hub, puller, tmp_path):
    language_models.babbler(tmp_path / "tiny-F16.gguf")
    with (tmp_path / "tiny-F16.gguf").open("ab") as file:
        file.write(bytes(24 << 20))  # The hub's client writes in pieces of ten megabytes.
    (tmp_path / "tiny-IQ2.gguf").write_text("not wanted")
    hub.publish("team/tiny", tmp_path / "nothing")
    commit = hub.publish("team/tiny", tmp_path, branch="v2")
    hub.open.clear()
    hub.fetched.clear()
    order = {"source": "team/tiny", "revision": "v2"}
    pulled = puller.api.post("pulls/", json=order).json()
    assert (pulled["model"], pulled["version"], pulled["created"]) == ("team/tiny", 1, True)

    wait_for(lambda: 0.3 < (puller.api.get(f"jobs/{pulled['job']}/").json()["progress"] or 0) < 0.6)
    version = puller.api.get("models/team/tiny/versions/1/").json()
    assert (version["status"], version["detail"]) == ("importing", "Downloading 25 MB")
    assert puller.api.post("pulls/", json=order).json() == pulled | {"created": False}
    puller.serve("meanwhile", encoders.reranker(tmp_path / "reranker"))
    hub.open.set()

    version = puller.settled("models/team/tiny/versions/1/")
    assert (version["serving"], version["kind"], version["format"]) == (True, "generation", "GGUF")
    assert (version["source"], version["revision"]) == ("team/tiny", commit)
    assert hub.fetched == ["tiny-F16.gguf"]
    assert not list((puller.data_dir / "tmp").iterdir())


def test_the_command_pulls_with_its_own_token(hub, puller, variables, tmp_path):
    folder = encoders.embedder(tmp_path)
    (folder / "openvino").mkdir()
    for name in ("openvino_model.xml", "openvino_model.bin"):
        (folder / name).rename(folder / "openvino" / name)
    hub.publish("team/private", folder)
    command = ["pull", "team/private", "--name", "mine"]

    refused = run(*command, "--url", puller.url, VINOTECA_API_KEY=KEY)
    assert (refused.returncode, "HF_TOKEN" in refused.stderr) == (1, True)
    assert puller.api.get("models/mine/").status_code == 404
    refused = puller.api.post("pulls/", json={"source": "team/private", "revision": "v2"})
    assert "'team/private' at the revision 'v2' (401)" in refused.json()["error"]

    pulled = run(*command, "--data_dir", puller.data_dir, **variables | {"HF_TOKEN": TOKEN})
    assert pulled.stdout.endswith("as version 1 of 'mine'.\nIt is serving.\n"), pulled.stderr
    reply = puller.http.post("/v1/embeddings", json={"model": "mine", "input": "a"}).json()
    expected = encoders.unit(encoders.token_vectors("a").mean(0))
    assert reply["data"][0]["embedding"] == pytest.approx(expected, abs=1e-5)
    stored = (path.read_bytes() for path in puller.data_dir.glob("*.sqlite*"))
    assert not any(TOKEN.encode() in content for content in stored)


def test_a_gated_repository_is_refused_with_what_to_do(hub, puller, variables, tmp_path):
    hub.publish("team/gated", language_models.babbler(tmp_path / "m-F16.gguf").parent)
    refused = puller.api.post("pulls/", json={"source": "team/gated"})
    assert refused.status_code == 400
    assert "is gated. Accept its terms on its page, and set HF_TOKEN" in refused.json()["error"]
    assert puller.api.get("models/team/gated/").status_code == 404

    command = ["pull", "team/gated", "--data_dir", puller.data_dir]
    for token, words in [("hf_revoked_token", "was sent, and refused"), (f"“{TOKEN}”", "Copy it")]:
        refused = run(*command, **variables | {"HF_TOKEN": token})
        assert (refused.returncode, words in refused.stderr) == (1, True), refused.stderr
        assert "hf_" not in refused.stderr


def test_a_pull_that_was_ended_can_be_run_again_with_no_server(hub, variables, tmp_path):
    (tmp_path / "hub").mkdir()
    language_models.babbler(tmp_path / "hub/tiny-F16.gguf")
    hub.publish("team/again", tmp_path / "hub")
    hub.open.clear()
    hub.fetched.clear()
    command = ["pull", "team/again", "--data_dir", str(tmp_path / "data")]
    with subprocess.Popen([*VINOTECA, *command], env=environment(**variables)) as first:
        wait_for(lambda: hub.fetched)
        first.send_signal(signal.SIGHUP)
    hub.open.set()
    assert not list((tmp_path / "data/tmp").iterdir())
    again = run(*command, **variables)
    assert (again.returncode, "is version 1 of" in again.stdout) == (0, True), again.stderr
    assert len(list((tmp_path / "data/models").glob("*/*.gguf"))) == 1


def test_the_admin_pulls_and_shows_a_refusal_as_text(hub, puller, tmp_path):
    hub.publish("team/ranker", encoders.reranker(tmp_path))
    with closing(puller.log_in()) as admin:
        form = {"source": "team/ranker", "revision": "<b>"}
        page = admin.post("/admin/registry/model/pull/", data=form).text
        assert "has no revision &#x27;&lt;b&gt;&#x27;" in page
        form = {"source": "team/ranker"}
        place = admin.post("/admin/registry/model/pull/", data=form).headers["location"]
        assert puller.settled("models/team/ranker/")["serving"] == [1]
        page = admin.get(place).text
    assert "from team/ranker at" in page
    assert "/v1/rerank" in page
    assert ('name="truncate"' in page, 'name="chat_template"' in page) == (True, False)
