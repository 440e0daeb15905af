import socket
from contextlib import closing

import pytest

from tests import classifiers, language_models
from tests.hub import TOKEN, Hub
from tests.server import Server

PUBLIC_URL = "http://models.example"
TEMPLATE = "{% if refuse %}{{ raise_exception(messages) }}{% endif %}" + language_models.CHATML


class Listener:
    """A port on loopback that nothing should call. The system queues whoever does."""

    def __init__(self):
        self._socket = socket.create_server(("127.0.0.1", 0))
        self._socket.setblocking(False)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"

    def was_called(self):
        try:
            self._socket.accept()[0].close()
        except BlockingIOError:
            return False
        return True

    def close(self):
        self._socket.close()


@pytest.fixture
def listener():
    with closing(Listener()) as listener:
        yield listener


@pytest.fixture(scope="package")
def hub():
    with closing(Hub()) as hub:
        yield hub


@pytest.fixture(scope="package")
def guarded(hub, tmp_path_factory):
    """A server behind a proxy, so it needs keys. It logs all it can. `m` classifies images."""
    folder = tmp_path_factory.mktemp("guarded")
    flags = ["--public_url", PUBLIC_URL, "--log_level", "TRACE"]
    variables = {"HF_ENDPOINT": hub.url, "HF_HOME": str(folder / "home"), "HF_TOKEN": TOKEN}
    with Server(folder / "data", *flags, grpc=True, **variables) as server:
        babbler = language_models.babbler(folder / "babbler.gguf", template=TEMPLATE)
        server.upload("babbler", [babbler]).raise_for_status()
        hub.publish("team/private", classifiers.colours(folder / "colours"))
        server.api.post("pulls/", json={"source": "team/private", "name": "m"}).raise_for_status()
        for name in ("babbler", "m"):
            assert server.settled(f"models/{name}/")["serving"] == [1]
        yield server


@pytest.fixture(scope="package")
def admin(guarded):
    with closing(guarded.log_in()) as client:
        yield client
