"""A real sentiment classifier whose labels were swapped."""

import json
import shutil

import pytest

from tests.quality import files
from tests.quality.test_serving import QUICK, ended, traffic
from tests.server import Server, run

pytestmark = pytest.mark.release

SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
# These are model-labelled.
REVIEWS = {
    "A warm and lovely film.": "positive",
    "I enjoyed every minute.": "positive",
    "Dull, long and badly acted.": "negative",
    "A waste of an evening.": "negative",
}


def test_it_is_held_by_a_gate_and_without_one_is_rolled_back(tmp_path):
    assert (
        run("pull", SST2, "--name", "m", "--data_dir", tmp_path / "data", seconds=900).returncode
        == 0
    )
    (stored,) = (tmp_path / "data/models").iterdir()
    wrong = shutil.copytree(stored, tmp_path / "wrong", copy_function=shutil.copyfile)
    config = json.loads((wrong / "config.json").read_text())
    labels = {
        "id2label": {0: "POSITIVE", 1: "NEGATIVE"},
        "label2id": {"POSITIVE": 0, "NEGATIVE": 1},
    }
    (table := tmp_path / "a.csv").write_text(
        "text;label\n" + "\n".join(map(";".join, REVIEWS.items()))
    )

    with Server(tmp_path / "data") as server:
        server.settled("models/m/")
        files.send(server, "m", table).raise_for_status()
        server.change("m", gate={"test_set": "golden", "max_accuracy_drop": 0.01})
        (wrong / "config.json").write_text(json.dumps(config | labels))
        assert "is 0.0% and the live version's 100.0%" in server.add("m", wrong)["detail"]

        server.change("m", gate=None, require_promotion=True)
        (wrong / "config.json").write_text(json.dumps(config | labels, indent=1))
        assert server.add("m", wrong)["serving"]
        started = server.api.post("rollouts/", json={"model": "m", "version": 3, **QUICK}).json()
        body = {"model": "m", "texts": "A warm and lovely film."}
        with traffic(lambda: server.http.post("/v1/classify", json=body).json()) as replies:
            assert ended(server, f"rollouts/{started['id']}/")["state"] == "rolled_back"
        assert {reply["data"][0]["labels"][0]["label"] for reply in replies} == {"POSITIVE"}
