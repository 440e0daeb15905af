"""A new kind of model needs one folder and one line of the table, and nothing else."""

import shutil
from pathlib import Path

import pytest

import inference
from tests import models
from tests.admin.pages import expect, upload, wait_until_serving
from tests.server import Server, environment

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def default_server(tmp_path_factory):
    """It runs a copy of `inference` to which the toy kind has been added."""
    code = tmp_path_factory.mktemp("code")
    kinds = shutil.copytree(Path(inference.__file__).parent, code / "inference") / "kinds"
    shutil.copytree(Path(__file__).parents[1] / "kinds" / "toy", kinds / "toy")
    table = kinds / "__init__.py"
    table.write_text(table.read_text("utf-8").replace("FOLDERS = (", 'FOLDERS = ("toy",'), "utf-8")
    path = ":".join(filter(None, [str(code), environment().get("PYTHONPATH")]))
    with Server(tmp_path_factory.mktemp("data"), cwd=code, PYTHONPATH=path) as server:
        yield server


def graph(name, amount, folder):
    """The graphs differ only in their weights, so a mix-up in the compile cache would show."""
    return [
        path.rename(folder / f"{name}{path.suffix}")
        for path in models.save(models.adder(amount), folder)
    ]


def test_a_kind_with_two_graphs_is_uploaded_checked_called_and_tried(
    page, default_server, tmp_path
):
    upload(page, "plaything", [*graph("first", 1, tmp_path), *graph("Second", 20, tmp_path)])
    wait_until_serving(page)
    assert default_server.api.get("models/plaything/versions/1/").json()["kind"] == "toy"
    assert default_server.predict("plaything", [[300] * 4]) == [321] * 4
    assert "from the compile cache" in default_server.log
    page.get_by_role("button", name="Play", exact=True).click()
    expect(page.locator(".vino-outcome")).to_have_text("The toy says 21 21 21 21")

    page.reload()
    expect(page.locator("#id_kind option[value=toy]")).to_have_count(1)
    expect(page.locator("#id_max_batch_size")).to_be_visible()
    expect(page.locator("#id_chat_template")).to_have_count(0)

    refusal = default_server.http.post("/v1/embeddings", json={"model": "plaything", "input": "a"})
    assert "is of kind toy" in refusal.text
    assert "/v2/models/plaything/infer" in refusal.text
