"""POST classify on a running server."""

import html
import json
import re
import shlex

import numpy as np
import pytest

from tests import classifiers
from tests.classifiers import plain, softmax
from tests.server import tensor


@pytest.fixture(scope="module")
def served(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifiers")
    (classifiers.colours(folder / "colours") / "LABELS.txt").write_text("rouge\nvert\nbleu\n")
    classifiers.letters(folder / "letters")
    for name in ("colours", "letters"):
        server.serve(name, folder / name)
    return server


def post(server, model, **fields):
    return server.http.post("/v1/classify", json={"model": model, **fields})


def test_images_get_their_best_labels_in_order(served):
    reply = post(served, "colours", images=[plain("orange"), plain("blue")], top_k=2).json()
    orange, blue = softmax(np.array([[1, 165 / 255, 0], [0, 0, 1]]))
    best = [{"rouge": orange[0], "vert": orange[1]}, {"bleu": blue[2], "rouge": blue[0]}]
    data = [
        {
            "index": index,
            "labels": [{"label": k, "probability": pytest.approx(p, 1e-4)} for k, p in row.items()],
        }
        for index, row in enumerate(best)
    ]
    assert reply == {"object": "list", "model": "colours", "data": data, "usage": {"images": 2}}


def test_one_text_needs_no_list_and_can_be_truncated(served):
    assert post(served, "letters", texts="b " * 11).json()["error"]["param"] == "texts"
    reply = post(served, "letters", texts="b " * 11, truncate=True).json()
    assert [item["label"] for item in reply["data"][0]["labels"]] == ["b", "a"]
    assert reply["usage"] == {"prompt_tokens": 12, "total_tokens": 12}


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"texts": "a"}, "images"),
        ({"images": []}, "images"),
        ({"images": [plain("red")] * 257}, "images"),
        ({"images": "not an image"}, "images"),
        ({"images": plain("red"), "texts": "a"}, "images"),
        ({"images": plain("red"), "top_k": 0}, "top_k"),
        ({"images": plain("red"), "truncate": True}, "truncate"),
    ],
)
def test_a_bad_request_names_its_field(served, fields, param):
    reply = post(served, "colours", **fields)
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, param)


def test_a_classifier_still_takes_tensors(served):
    reply = served.infer("colours", tensor("x", np.ones((1, 3, 8, 8)).tolist()))
    assert reply.json()["outputs"][0]["data"] == [1, 1, 1]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("colours", "Classifies images at 8 × 8 pixels, with 3 labels: rouge · vert · bleu"),  # noqa: RUF001
        ("letters", "Classifies texts of up to 12 tokens, with 2 labels"),
    ],
)
def test_the_page_describes_the_model_and_its_curl_line_works(served, name, words):
    browser = served.log_in()
    listing = browser.get("/admin/registry/model/", params={"q": name}).text
    link = re.search(r'href="(/admin/registry/model/\d+/change/)', listing)[1]
    page = " ".join(html.unescape(browser.get(link).text).split())
    browser.close()
    assert words in page
    _, url, *_, body = shlex.split(re.search(r"curl \S+/v1/classify.*?}'", page)[0])
    assert served.http.post(url, json=json.loads(body)).json()["data"][0]["labels"]
