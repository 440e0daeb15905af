"""Getting started and the guides, typed as they are written."""

import json
import shutil

import pytest

from tests.checkouts import call
from tests.manual.reader import follow
from tests.server import Server, free_port


@pytest.fixture
def started(tmp_path):
    """The server that `make serve` starts, with its data in the reader's folder."""
    with Server(tmp_path / "vinoteca-data", "--example") as server:
        server.settled("models/example/")
        yield server
    shutil.rmtree(tmp_path / "vinoteca-data")


@pytest.mark.release
def test_getting_started_ends_with_a_model_that_truncates(started, tmp_path):
    output_of = follow("getting-started.md", tmp_path, {8000: started.port})
    assert "embedding" in output_of("vinoteca show")
    assert '"embedding":[' in output_of("/v1/embeddings")
    too_long = {"model": "minilm", "input": "wine " * 1000}
    assert started.http.post("/v1/embeddings", json=too_long).status_code == 200


@pytest.mark.full
def test_the_ci_job_holds_the_bad_model_and_rolls_out_the_good_one(started, tmp_path):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    call("git", "init", "-q", cwd=tmp_path)
    call("git", *identity, "commit", "--allow-empty", "-qm", "test", cwd=tmp_path)

    output_of = follow("guides/release-from-ci.md", tmp_path, {8000: started.port})

    assert "The job failed." in output_of("The job failed.")
    assert started.api.get("models/wines/versions/2/").json()["status"] == "held"
    (rollout,) = started.api.get("rollouts/").json()["results"]
    assert (rollout["version"], rollout["state"]) == (3, "promoted")
    assert call("git", "rev-parse", "HEAD", cwd=tmp_path).strip() in output_of("vinoteca show")
    assert started.api.get("models/wines/aliases/default/").json()["versions"] == {"1": 100}


@pytest.mark.release
def test_the_assistant_speaks_the_answer_from_the_right_note(started, tmp_path):
    output_of = follow("guides/local-assistant.md", tmp_path, {8000: started.port})
    assert "Paris" in output_of("vinoteca run chat")
    assert "Verona" in output_of("python assistant.py")
    spoken = {"file": (tmp_path / "answer.mp3").read_bytes()}
    heard = started.http.post("/v1/audio/transcriptions", data={"model": "whisper"}, files=spoken)
    assert "verona" in heard.json()["text"].lower()


@pytest.mark.full
def test_an_ovms_config_is_served_and_takes_a_new_version(started, tmp_path):
    ports = {8001: free_port(), 9001: free_port()}
    output_of = follow("guides/replace-ovms.md", tmp_path, ports)
    assert '"data":[212.0]' in output_of(":predict")
    assert '{"predictions":[32.0,212.0]}' in output_of(":predict")
    reloaded = output_of("config/reload")
    states, _ = json.JSONDecoder().raw_decode(reloaded, reloaded.index('{"example"'))
    versions = {
        each["version"]: each["state"] for each in states["example"]["model_version_status"]
    }
    assert versions["2"] == "AVAILABLE"
