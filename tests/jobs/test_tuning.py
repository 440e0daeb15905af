"""Real tunings, with trials too short for their figures to mean anything."""

import pytest

from tests import encoders, language_models, models
from tests.server import KEY, run, wait_for

pytestmark = pytest.mark.full


def test_a_needless_wait_is_found_and_removed(server, name, tmp_path):
    # A lone client waits in full, so the winner does not depend on the machine.
    server.serve(name, models.save(models.adder(1), tmp_path), batch_wait_ms=150)
    flags = ["--budget_seconds", 1, "--shape", "(2,4)", "--apply", "--url", server.url]
    result = run("tune", name, *flags, VINOTECA_API_KEY=KEY)
    assert result.returncode == 0 and "cuts the median latency" in result.stdout, result

    (tuning,) = server.api.get("tunings/", params={"model": name}).json()["results"]
    assert tuning["order"]["shapes"] == {"x": [2, 4]}
    assert tuning["winner"] == {"batch_wait_ms": 0} and tuning["applied"]
    assert sum(trial["recheck"] for trial in tuning["trials"]) == 6
    assert server.settled(f"models/{name}/")["batch_wait_ms"] == 0
    assert server.predict(name, [[1, 2, 3, 4]]) == [2, 3, 4, 5]


@pytest.mark.parametrize("kind", ["rerank", "generation"])
def test_a_text_model_is_measured_while_it_is_loaded(server, name, tmp_path, kind):
    if kind == "rerank":
        server.serve(name, encoders.reranker(tmp_path / "model"))
    else:
        server.serve(name, [language_models.babbler(tmp_path / "model.gguf")])
    order = {"model": name, "goal": "throughput", "clients": 2, "tokens": 8, "budget_seconds": 1}
    route = f"tunings/{server.api.post('tunings/', json=order).json()['id']}/"

    def measured():
        tuning = server.api.get(route).json()
        assert not tuning["error"]
        return tuning["trials"]

    assert [point["clients"] for point in wait_for(measured)[0]["points"]] == [1, 2]
    server.api.post(f"{route}stop/")
    assert server.api.get(f"models/{name}/").json()["status"] == "serving"
