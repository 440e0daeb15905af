import pytest

from tests import classifiers, encoders, language_models, models
from tests.server import Server

LIMITS = {
    "max_request_bytes": "16M",
    "max_text_request_bytes": "8M",
    "max_pending_bytes": "40M",
    "max_json_depth": 20,
    "max_json_values": 100_000,
    "max_tensor_elements": 1_000_000,
    "max_image_pixels": 10_000,
    "max_audio_seconds": 1,
    "max_texts": 50,
    "max_request_tokens": 200,
    "max_streams": 2,
    "max_connections": 150,
    "max_stall_seconds": 2,
    "max_idle_seconds": 6,  # httpx gives a connection up after 5.
    "max_upload_bytes": "8M",
    "max_upload_files": 20,
}


@pytest.fixture(scope="package")
def tight(tmp_path_factory):
    """A server with low limits and a log in JSON."""
    folder = tmp_path_factory.mktemp("tight")
    flags = [f"--{name}={value}" for name, value in LIMITS.items()]
    flags += ["--log_format=json", "--log_level=DEBUG"]
    stock = {
        "m": models.save(models.adder(1, [-1, -1]), folder),
        "embedder": encoders.embedder(folder / "embedder"),
        "colours": classifiers.colours(folder / "colours"),
        "babbler": [language_models.babbler(folder / "m.gguf", context=10**7)],
    }
    with Server(folder / "data", *flags, grpc=True) as server:
        for name, files in stock.items():
            server.upload(name, files).raise_for_status()
        for name in stock:
            assert server.settled(f"models/{name}/")["serving"] == [1]
        server.http.timeout = server.api.timeout = 20
        yield server


@pytest.fixture
def capped(tight):
    """With far less memory to spare than a refused request would take."""
    with tight.capped(300 << 20):
        yield tight
        assert tight.predict("m", [[1]]) == [2]
    assert "MemoryError" not in tight.log
