"""What `freeze` stored for each release, and what a server must make of it."""

import json
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from tests import encoders, models
from tests.server import tensor, wait_for

FOLDER = Path(__file__).resolve().parent / "releases"
RELEASES = sorted(path.name.removesuffix(".tar.xz") for path in FOLDER.glob("*.tar.xz"))
ZEROS = [[0, 0, 0, 0]]
PROVENANCE = {"notes": "Año nuevo", "tags": {"git_sha": "4f2a9c1"}, "metrics": {"top1": 0.75}}
GATE = {"test_set": "golden", "min_accuracy": 0.9}


def thaw(release, folder):
    """Puts `data/` and `backup.zip` in the folder. Returns what only their maker could know."""
    with tarfile.open(FOLDER / f"{release}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return json.loads((folder / "facts.json").read_text("utf-8"))


def assert_all_is_there(server, metadata):
    wait_for(lambda: server.api.get("models/twice/").is_success)
    _assert_models(server, metadata)
    _assert_records(server)
    _assert_access(server, metadata)
    if "evaluation" in metadata:  # From release 0.2.0 on.
        _assert_quality(server, metadata)


def _assert_models(server, metadata):
    adder = server.settled("models/adder/")
    assert (adder["serving"], adder["rollback_to"]) == ([1, 2, 3], {"1": 100})
    assert adder["aliases"] == {"default": {"2": 100}, "canary": {"2": 60, "3": 40}}
    assert (adder["description"], adder["created_at"]) == (
        "Añade un número.",
        metadata["created_at"],
    )
    passed = server.api.get("models/adder/versions/2/").json()["settings"]
    for settings in (adder, passed):
        assert (settings["shape"], settings["max_batch_size"]) == ("(-1,4)", 8)
        assert settings["plugin_config"] == {"NUM_STREAMS": 1}
    assert "NoSuchOperation" in server.api.get("models/adder/versions/4/").json()["error"]
    for name in ("twice", "team/linear", "embedder", "talker"):
        assert server.settled(f"models/{name}/")["serving"] == [1]

    assert server.predict("adder", ZEROS) == [2] * 4
    assert {server.predict("adder/versions/canary", ZEROS)[0] for _ in range(40)} == {2, 3}
    assert server.predict("twice", ZEROS) == [5] * 4
    assert server.predict("team/linear", ZEROS) == models.BIAS.tolist()
    reply = server.http.post("/v1/embeddings", json={"model": "embedder", "input": "a b"}).json()
    first_token = encoders.unit(encoders.token_vectors("a b")[0])
    assert reply["data"][0]["embedding"] == pytest.approx(first_token, abs=0.01)


def _assert_records(server):
    def listed(route):
        return server.api.get(route).json()["results"]

    file_model = server.api.get("models/listed/").json()
    assert (file_model["status"], file_model["base_path"]) == ("disabled", "/srv/work/listed")
    assert listed("models/team/linear/versions/")[0]["source"] == "team/linear"
    went_live = [each["versions"] for each in reversed(listed("models/adder/releases/"))]
    assert went_live == [{number: 100} for number in "12312"]
    (tuning,) = listed("tunings/")
    assert (tuning["model"], tuning["version"], tuning["state"]) == ("adder", 2, "succeeded")
    assert tuning["trials"][0]["best"]["requests_per_second"] > 0


def _assert_quality(server, metadata):
    assert PROVENANCE.items() <= server.api.get("models/adder/versions/2/").json().items()
    adder = server.api.get("models/adder/").json()
    assert GATE.items() <= adder["gate"].items() and adder["capture_percent"] == 100
    evaluation = server.api.get(f"evaluations/{metadata['evaluation']}/").json()
    assert (evaluation["version"], evaluation["accuracy"], evaluation["agreement"]) == (3, 0, 0)
    assert server.api.get(f"shadows/{metadata['shadow']}/").json()["compared"] > 0
    (golden,) = server.api.get("test-sets/").json()["results"]
    assert server.api.get(f"test-sets/{golden['id']}/file/").json()["expected"] == [[2] * 4]


def _assert_access(server, metadata):
    limited = {"Authorization": f"Bearer {metadata['limited_key']}"}
    replies = [
        server.infer(name, tensor("x", ZEROS), headers=limited) for name in ("adder", "twice")
    ]
    assert [reply.status_code for reply in replies] == [200, 403]
    with closing(server.log_in(username="auditor")) as auditor:
        assert auditor.get("/api/models/").status_code == 403
        history = auditor.get("/api/history/").json()["results"]
    assert {"uploaded", "pulled", "promoted", "defined"} <= {each["action"] for each in history}
