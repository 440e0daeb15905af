"""Hugging Face's tasks, on tiny models."""

import base64

import numpy as np
import pytest
from PIL import Image

from registry.contract.compatibility import breaks
from registry.contract.specs import Route, Spec
from tests import classifiers, encoders, models, task_models
from tests.classifiers import encoded, plain, softmax
from tests.protocols.replica import serving

# A centre, a size, and a score for each class. The second overlaps the first, as does the third.
ANCHORS = [
    [32, 32, 32, 16, 0.9, 0],
    [33, 32, 32, 16, 0.8, 0],
    [32, 32, 32, 16, 0, 0.5],
    [8, 20, 4, 4, 0.2, 0],
]
MODELS = {
    "tagger": task_models.tagger,
    "reader": task_models.reader,
    "detr": task_models.detr,
    "rt-detr": lambda folder: task_models.detr(folder, ("red", "blue", "other")),
    "yolo": lambda folder: task_models.yolo(folder, np.transpose(ANCHORS)),
    "finished": lambda folder: task_models.yolo(
        folder, [[-4, 24, 48, 40, 0.75, 1]], end2end="True"
    ),
    "team/dino": task_models.image_encoder,
    "colours": classifiers.colours,
    "nli": lambda folder: classifiers.letters(folder, ("contradiction", "neutral", "entailment")),
    "embedder": encoders.embedder,
    "reranker": encoders.reranker,
}


def entry(folder):
    return next(path for path in folder.iterdir() if path.suffix in (".xml", ".onnx"))


@pytest.fixture(scope="module")
def replica(tmp_path_factory):
    routes = {}
    for number, (name, make) in enumerate(MODELS.items(), 1):
        path = entry(make(tmp_path_factory.mktemp("model")))
        source, info = models.source(path), models.inspect(path)
        assert not info.warning, name
        spec = Spec(name=name, version=1, source=source, info=info, job=1, version_id=number)
        routes[name] = Route({1: spec})
    with serving(routes) as replica:
        yield replica


@pytest.fixture
def task(replica):
    def post(name, inputs, **parameters):
        body = (
            {"content": inputs}
            if isinstance(inputs, bytes)
            else {"json": {"inputs": inputs, "parameters": parameters}}
        )
        reply = replica.post(f"/v1/tasks/{name}", **body)
        assert reply.status_code == 200, reply.text
        return reply.json()

    return post


def spans(entities):
    return [(each["entity_group"], each["word"], each["start"], each["end"]) for each in entities]


def boxes(found):
    return [(each["label"], *each["box"].values()) for each in found]


def test_tokens_are_joined_into_entities_as_asked(task):
    text = "🍷 p qq p a pc"
    assert spans(task("tagger", text)) == [
        ("PER", "p qq", 2, 6),
        ("PER", "p", 7, 8),
        ("PER", "p", 11, 12),
        ("LOC", "##c", 12, 13),
    ]
    for how, label in {"first": "PER", "max": "LOC", "average": "LOC"}.items():
        assert spans(task("tagger", text, aggregation_strategy=how))[-1] == (label, "pc", 11, 13)
    first, second, *_ = task("tagger", text, aggregation_strategy="none", ignore_labels=[])
    assert (first["entity"], first["word"], first["index"]) == ("O", "🍷", 1)
    assert second["score"] == pytest.approx(softmax(np.array([2, 4, 0, 0]))[1])


def test_entities_are_found_throughout_texts_of_any_length(task):
    long, empty = task("tagger@1", ["p q q a c " * 9, ""])
    wanted = [
        span
        for n in range(0, 90, 10)
        for span in (("PER", "p q q", n, n + 5), ("LOC", "c", n + 8, n + 9))
    ]
    assert (spans(long), empty) == (wanted, [])


def test_an_answer_is_found_anywhere_in_a_long_context(task):
    for before in range(0, 40, 3):
        context = "a " * before + "bs x e" + " a" * 20
        found = task("reader", {"question": "s e", "context": context})
        assert (found["answer"], found["start"]) == ("bs x e", 2 * before)
    asked = {"question": "q", "context": "a bs x e"}
    assert task("reader", asked, align_to_words=False)["answer"] == "s x e"
    assert len(task("reader", asked, top_k=3)) == 3
    assert task("reader", asked | {"context": "a b"}, handle_impossible_answer=True)["answer"] == ""


def test_detr_sees_an_image_upright_and_in_its_proportions(task):
    assert boxes(task("detr", plain("red", (400, 200)))) == [("red", 160, 50, 240, 150)]
    assert boxes(task("detr", plain("blue", (1001, 100)))) == [("blue", 375, 25, 625, 75)]
    (exif := Image.Exif())[0x0112] = 6
    turned = base64.b64decode(encoded(Image.new("RGB", (202, 404), "red"), "JPEG", exif=exif))
    assert boxes(task("detr", turned)) == [("red", 161, 50, 242, 151)]
    assert task("detr", [plain("red")], threshold=1) == [[]]
    assert [each["label"] for each in task("rt-detr", plain("red"))] == ["red", "other"]


def test_ultralytics_boxes_lose_their_overlaps_and_the_letterbox(task):
    image = plain("red", (128, 64))
    found = [("glass", 32, 16, 96, 48), ("cook's knife", 32, 16, 96, 48)]
    assert boxes(task("yolo", image)) == found
    assert boxes(task("yolo", image, threshold=0.1)) == [*found, ("glass", 12, 4, 20, 12)]
    assert boxes(task("finished", image)) == [("cook's knife", 0, 16, 96, 48)]


def test_images_and_texts_become_vectors(task):
    assert task("team/dino", plain("red")) == [[[1, 0, 0], [-1, 0, 0]]]
    assert task("team/dino", [plain("red"), plain("blue")], pool=True) == [[[1, 0, 0]], [[0, 0, 1]]]
    a, b = (encoders.unit(encoders.token_vectors(text).mean(axis=0)) for text in "ab")
    assert task("embedder", "a") == pytest.approx(a, abs=1e-2)
    assert task("embedder", {"source_sentence": "a", "sentences": ["b", "a"]}) == pytest.approx(
        [a @ b, 1], abs=1e-2
    )


def test_images_and_texts_are_classified(task):
    assert [each["label"] for each in task("colours", base64.b64decode(plain("blue")))] == [
        "blue",
        "red",
        "green",
    ]
    assert task("nli", "b b", top_k=1, function_to_apply="none") == [
        [{"label": "neutral", "score": 2}]
    ]


def test_zero_shot_weighs_each_label_by_its_entailment(task):
    def scores(**parameters):
        found = task(
            "nli",
            "c " * 30,
            candidate_labels=["a", "b", "c"],
            hypothesis_template="{}",
            **parameters,
        )
        return {each["label"]: each["score"] for each in found}

    assert scores() == pytest.approx(dict(zip("abc", softmax(np.array([0, 0, 1])), strict=True)))
    alone = {label: 1 / (1 + np.exp(-margin)) for label, margin in {"a": 7, "b": 8, "c": 9}.items()}
    assert scores(multi_label=True) == pytest.approx(alone)


@pytest.mark.parametrize(
    ("name", "body", "words"),
    [
        ("detr", b"", "The body is empty"),
        ("detr", base64.b64decode(encoded(classifiers.noise(30, 30)))[:99], "cut off or damaged"),
        ("detr", {"inputs": "http://127.0.0.1:1/cat.jpg"}, "a URL, which is never fetched"),
        ("detr", {"inputs": "cat.jpg"}, "is not base64"),
        ("detr", {"inputs": plain("red"), "parameters": {"threshold": 2}}, "threshold"),
        ("tagger", b"p q", 'takes JSON such as {"inputs": "A text."}'),
        ("tagger", {"input": "p"}, "'inputs' is missing"),
        ("tagger", {"inputs": "p", "parameters": {"stride": 10}}, "less than the model's 10"),
        ("reader", {"inputs": "Who?"}, '"question": "Who?"'),
        ("reader", {"inputs": {"question": "q", "context": " "}}, "The context is empty"),
        (
            "colours",
            {"inputs": "a", "parameters": {"candidate_labels": "a,b"}},
            "label 'entailment'",
        ),
        ("reranker", {"inputs": "a"}, "Call /v1/rerank"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_explained(replica, name, body, words):
    reply = replica.post(
        f"/v1/tasks/{name}", **{"content" if isinstance(body, bytes) else "json": body}
    )
    assert reply.status_code == 400
    assert words in reply.json()["error"]


def test_a_model_with_a_task_keeps_its_kind_and_its_tensor_route(replica):
    inputs = [
        {"name": name, "datatype": "INT64", "shape": [1, 1], "data": [1]}
        for name in ("input_ids", "attention_mask")
    ]
    assert replica.infer("tagger", *inputs).json()["outputs"][0]["data"] == [2, 0, 0, 0]
    assert replica.plane.pool.catalogue.describe("tagger", None).info.kind == "tensor"


def test_a_model_that_cannot_do_its_task_says_why_and_serves_tensors(tmp_path):
    path = entry(task_models.tagger(tmp_path / "tagger"))
    whole = models.inspect(path)
    path.with_name("tokenizer.json").unlink()
    bare = models.inspect(path)
    assert "cannot do token-classification. 'tokenizer.json' is missing" in bare.warning
    assert breaks(whole, bare) == ["It does not do token-classification."]
    turned = entry(task_models.yolo(tmp_path / "yolo", ANCHORS, task="obb"))
    assert "exported for 'obb'" in models.inspect(turned).warning
