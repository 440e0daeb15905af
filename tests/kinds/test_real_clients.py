"""The manual's example for each client, on a model that can choose a tool by itself."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.clients import run_client
from tests.server import Server, run

pytestmark = pytest.mark.release

PAGE = Path(__file__).parents[2].joinpath("docs/clients.md").read_text("utf-8")
EXAMPLES = dict(re.findall(r"## ([^\n]+)\n[^#]*?```python\n(.*?)```", PAGE, re.S))


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    pulls = re.findall(r"vinoteca pull (\S+) --name (\w+)", PAGE)
    for repository, name in pulls:
        pulled = run("pull", repository, "--name", name, "--data_dir", folder, seconds=1800)
        assert pulled.returncode == 0, pulled.stderr
    with Server(folder) as server:
        for _, name in pulls:
            assert (model := server.settled(f"models/{name}/"))["serving"] == [1], model
        yield server
    shutil.rmtree(folder)


@pytest.mark.parametrize("client", EXAMPLES)
def test_the_example_gives_the_right_answer(real, client):
    code = EXAMPLES[client].replace("http://127.0.0.1:8000", real.url)
    printed = run_client(sys.executable if client == "LangChain" else "python", "-P", "-c", code)
    # Only the tool knows the temperature.
    assert ("17" if "function_tool" in code else "Rome") in printed
