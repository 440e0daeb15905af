"""A server with a token pulls from a hub on loopback, which has odd files, fails and stalls."""

from contextlib import closing

import pytest

from tests import models
from tests.hub import TOKEN, Hub
from tests.language_models import babbler, quantized
from tests.server import Server

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("hub")]


@pytest.fixture(scope="module")
def running_hub():
    with closing(Hub()) as hub:
        yield hub


@pytest.fixture
def hub(running_hub):
    running_hub.fetched, running_hub.ranges = [], []
    running_hub.trouble, running_hub.takes_ranges = None, True
    running_hub.open.set()
    return running_hub


@pytest.fixture(scope="module")
def server(running_hub, tmp_path_factory):
    """After all these pulls, the token must be in no file and no log."""
    root = tmp_path_factory.mktemp("puller")
    variables = {"HF_ENDPOINT": running_hub.url, "HF_HOME": str(root / "home"), "HF_TOKEN": TOKEN}
    flags = ("--log_level", "DEBUG")
    with Server(root / "data", *flags, HF_HUB_DOWNLOAD_TIMEOUT="2", **variables) as server:
        yield server
        assert TOKEN not in server.log
        assert "Traceback" not in server.log
    assert not [p for p in root.rglob("*") if p.is_file() and TOKEN.encode() in p.read_bytes()]


def padded(path, megabytes):
    with path.open("ab") as file:
        file.write(bytes(megabytes << 20))
    return path


def pull(server, source, **fields):
    response = server.api.post("pulls/", json={"source": source, **fields})
    assert response.status_code == 202, response.text
    return server.settled("models/{model}/versions/{version}/".format(**response.json()))


def refusal(server, source, **fields):
    response = server.api.post("pulls/", json={"source": source, "name": "refused", **fields})
    assert response.status_code == 400, response.text
    assert server.api.get("models/refused/").status_code == 404
    return response.json()["error"]


def test_a_pull_passes_over_a_gguf_file_that_would_not_load(hub, server, tmp_path):
    def long_header(file):
        file.add_description("x" * (2 << 20))
        quantized("Q5_0")(file)

    padded(babbler(tmp_path / "m-Q4_K_M.gguf", edit=long_header), 8)
    babbler(tmp_path / "m-Q8_0.gguf", edit=quantized("Q8_0"))
    hub.publish("team/gated-narrow", tmp_path)
    version = pull(server, "huggingface.co/team/gated-narrow/tree/main")
    assert (version["model"], version["serving"]) == ("team/gated-narrow", True)
    assert hub.fetched == [version["entry"]] == ["m-Q8_0.gguf"]
    assert [size for name, size in hub.ranges if "Q4" in name] == [1 << 20, 2 << 20]

    link = "hf.co/team/gated-narrow/blob/main/m-Q4_K_M.gguf"
    assert "'m-Q4_K_M.gguf' has tensors of type Q5_0" in refusal(server, link)
    hub.takes_ranges = False
    assert "'m-Q4_K_M.gguf' has tensors of type Q5_0" in refusal(server, link)


def test_an_unknown_architecture_is_refused_before_the_download(hub, server, tmp_path):
    for name in ("m-Q4_K_M.gguf", "m-Q8_0.gguf"):
        padded(babbler(tmp_path / name, architecture="gemma3"), 4)
    hub.publish("team/gemma", tmp_path)
    assert "has the architecture 'gemma3'" in refusal(server, "team/gemma")
    assert (hub.fetched, hub.ranges) == ([], [("m-Q4_K_M.gguf", 1 << 20)])


@pytest.mark.parametrize(
    ("place", "trouble", "words"),
    [
        ("/api/", 503, "The hub answered 503 for 'team/down'. Try again."),
        ("/api/", 200, "is not a list of files. Check HF_ENDPOINT"),
        ("/api/", "stall", "stopped answering for 'team/down': nothing came for 2 s"),
        ("config.json", 429, "The hub answered 429"),
        ("Q4_0.gguf", 502, "The hub answered 502"),  # No reason to take another file.
    ],
)
def test_a_hub_that_fails_at_once_leaves_no_model(hub, server, tmp_path, place, trouble, words):
    babbler(tmp_path / "m-Q4_0.gguf")
    babbler(tmp_path / "m-F16.gguf")
    (tmp_path / "config.json").write_text("{}")
    hub.publish("team/down", tmp_path)
    hub.trouble = lambda _method, path, _range: place in path and trouble
    assert words in refusal(server, "team/down")


@pytest.mark.parametrize(
    ("trouble", "words"), [(500, "The hub answered 500"), ("stall", "stopped answering")]
)
def test_a_download_that_fails_says_why_and_can_be_repeated(hub, server, tmp_path, trouble, words):
    hub.publish(source := f"team/m-{trouble}", models.linear_onnx(tmp_path / "m.onnx").parent)
    hub.trouble = lambda method, path, _range: method == "GET" and ".onnx" in path and trouble
    failed = pull(server, source)
    assert (failed["state"], words in failed["error"]) == ("failed", True), failed["error"]

    passing = [503]
    hub.trouble = lambda method, path, _range: (
        method == "GET" and ".onnx" in path and passing and passing.pop()
    )
    again = pull(server, source)
    assert (again["version"], again["serving"], passing) == (1, True, [])


def test_a_download_that_stalls_halfway_is_resumed(hub, server, tmp_path):
    size = padded(babbler(tmp_path / "m-F16.gguf"), 24).stat().st_size
    hub.publish("team/slow", tmp_path)
    hub.open.clear()
    version = pull(server, "team/slow")
    assert (version["serving"], version["size"]) == (True, size)
    assert hub.ranges[-1][1] == size - (10 << 20)  # The client writes ten megabytes at a time.
