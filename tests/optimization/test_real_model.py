"""A real language model's weights, through the command."""

import pytest

from tests.quality import files
from tests.server import KEY, Server, run

pytestmark = pytest.mark.release

COUNTRIES = [
    "France",
    "Italy",
    "Spain",
    "Japan",
    "Egypt",
    "Peru",
    "Cuba",
    "Kenya",
    "Norway",
    "Mali",
]


def ask(country):
    question = {"role": "user", "content": f"What is the capital of {country}?"}
    return {"messages": [question], "max_tokens": 10, "temperature": 0}


@pytest.mark.parametrize(("pulled_as", "max_drop", "bits"), [("fp16", 0.1, 8), ("int8", 1, 4)])
def test_its_weights_are_compressed_as_far_as_the_limit_allows(tmp_path, pulled_as, max_drop, bits):
    with Server(tmp_path / "data") as server:
        remote = {"VINOTECA_API_KEY": KEY, "seconds": 900}
        pull = "pull", "HuggingFaceTB/SmolLM2-135M-Instruct", "--name", "m"
        pulled = run(*pull, "--weight_format", pulled_as, "--url", server.url, **remote)
        assert pulled.returncode == 0, pulled.stderr
        assert server.settled("models/m/versions/1/")["serving"]
        examples = files.lines(tmp_path / "a.jsonl", *({"request": ask(c)} for c in COUNTRIES))
        files.send(server, "m", examples).raise_for_status()

        limits = "--test_set", "golden", "--max_drop", max_drop, "--min_speedup", 0
        done = run("optimize", "m", *limits, "--url", server.url, **remote)
        assert done.stdout.startswith(f"{bits}-bit weights"), done.stdout + done.stderr
        old, new = (server.settled(f"models/m/versions/{number}/") for number in (1, 2))
        assert new["size"] < 0.8 * old["size"]
        reply = server.http.post("/v1/chat/completions", json={"model": "m@2", **ask("France")})
        assert "Paris" in reply.json()["choices"][0]["message"]["content"]
