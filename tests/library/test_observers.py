"""Observers see each finished request once, whichever way it came in."""

import httpx
import numpy as np
import pytest

from inference.dataplane.records import HUNG_UP
from tests.server import tensor, wait_for
from vinoteca import ServingError

ROW = np.ones((1, 4), np.float32)


@pytest.fixture
def seen(library):
    """An observer that fails comes first, and must disturb neither requests nor other observers."""
    observers, records = library._plane.observers, []
    observers += [lambda record: 1 / 0, records.append]
    yield records
    del observers[-2:]


def post(library, path, **body):
    return httpx.post(f"http://127.0.0.1:{library.rest_port}{path}", json=body, timeout=60)


def test_tensor_requests(library, seen):
    library.infer("add", {"x": ROW})
    library.submit("add", {"x": ROW}, version=1).result()
    post(library, "/v2/models/add/infer", inputs=[tensor("x", ROW.tolist())])
    with pytest.raises(ServingError) as caught:
        library.infer("absent", {"x": ROW})
    assert [(each.interface, each.name, each.version, each.status) for each in seen] == [
        ("Python", "add", 2, 200),
        ("Python", "add", 1, 200),
        ("REST", "add", 2, 200),
        ("Python", "absent", 0, 404),
    ]
    assert [each.outputs["y"][0, 0] - each.request.tensors["x"][0, 0] for each in seen[:3]] == [
        2,
        1,
        2,
    ]
    assert seen[3].error == str(caught.value)


def test_text_requests(library, seen):
    options = {"max_tokens": 3, "ignore_eos": True}
    list(library.generate("babbler", "a", **options))
    post(library, "/v1/completions", model="babbler", prompt="a", stream=True, **options)
    post(library, "/v2/models/babbler/generate", text_input="a", **options)
    post(library, "/v1/completions", model="babbler", prompt="a", best_of=99)
    assert [(each.api, each.method, each.status, each.generated_tokens) for each in seen] == [
        ("KServe", "Stream", 200, 3),
        ("V3", "Stream", 200, 3),
        ("KServe", "Unary", 200, 3),
        ("V3", "Unary", 400, 0),
    ]
    assert [each.request.input for each in seen] == [["a"]] * 4

    library.generate("babbler", "a", **options).close()
    assert wait_for(lambda: seen[4:])[0].status == HUNG_UP
