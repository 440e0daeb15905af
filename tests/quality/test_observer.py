"""What the request path keeps for the log and for shadows, and each kind's way through a shadow."""

import asyncio
import base64
from collections import Counter

import numpy as np
import pytest
from msgspec.structs import replace

from inference.quality import observer
from inference.quality.asking import ask
from registry.contract import examples
from registry.contract.specs import Route, ShadowOrder, Spec
from registry.test_sets.requests import to_request
from tests import classifiers, encoders, language_models, models, task_models
from tests.chats import user
from tests.protocols.replica import route, serving
from tests.protocols.test_tasks import entry
from tests.server import tensor

SHADOW = {
    "aliases": {"default": {1: 100}},
    "shadow": ShadowOrder(7, 2, 100),
    "capture_percent": 100,
}
X = tensor("x", [[1, 2, 3, 4]])


def watching(replica):
    watcher = observer.Observer(replica.plane.pool, replica.plane.metrics)
    replica.plane.observers.append(watcher.finished)
    return watcher


def counted(replica, watcher, count):
    async def wait():
        while len(watcher.shadows.outcomes) < count:  # noqa: ASYNC110
            await asyncio.sleep(0.01)

    replica.run(asyncio.wait_for(wait(), 60))
    total = Counter()
    for outcome in watcher.shadows.outcomes:
        total.update(outcome.counts)
    return +total


def test_successes_are_sampled_and_counted_while_errors_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(observer, "BURST", 3)
    routes = {name: route(name, tmp_path, models.adder(1)) for name in ("busy", "quiet")}
    with serving(routes) as replica:
        watcher = watching(replica)
        for name in ["busy"] * 5 + ["quiet", "absent"]:
            replica.infer(name, X)
        replica.infer("busy", tensor("z", [1]))
        logged = [(each.name, each.status, each.copy) for each in watcher.take()]
        others = [("quiet", 200, None), ("absent", 404, None), ("busy", 400, None)]
        assert logged == [("busy", 200, None)] * 3 + others
        assert 'request_log_dropped_total{part="entry"} 2' in replica.get("/metrics").text


def test_a_shadows_failures_reach_no_client_and_only_live_answers_are_copied(tmp_path):
    versions = models.adder(1), models.adder(1, shape=(-1, 3))
    with serving({"m": replace(route("m", tmp_path, *versions), **SHADOW)}) as replica:
        watcher = watching(replica)
        replica.infer("m/versions/1", X), replica.infer("m", tensor("z", [1]))
        assert replica.infer("m", X).json()["outputs"][0]["data"] == [2, 3, 4, 5]
        assert counted(replica, watcher, 1) == {"errors": 1, "compared": 1, "changed": 1}
        assert replica.counts("KServe", "ModelInfer", "m", 2) == (0, 0)


PHOTO = classifiers.plain("red", (40, 20))
KINDS = {
    "colours": (
        classifiers.colours,
        {"/v1/classify": {"images": PHOTO}, "/v1/tasks/m": {"inputs": [PHOTO]}},
    ),
    "embedder": (
        encoders.embedder,
        {
            "/v3/embeddings": {"input": "a", "encoding_format": "base64"},
            "/v1/tasks/m": {"inputs": "a"},
        },
    ),
    "reranker": (encoders.reranker, {"/v2/rerank": {"query": "a", "documents": ["a", "b b"]}}),
    "tagger": (task_models.tagger, {"/v1/tasks/m": {"inputs": "p q a c"}}),
    "reader": (
        task_models.reader,
        {"/v1/tasks/m": {"inputs": {"question": "q", "context": "s x e"}}},
    ),
    "detr": (task_models.detr, {"/v1/tasks/m": {"inputs": PHOTO}}),
    "dino": (task_models.image_encoder, {"/v1/tasks/m": {"inputs": [PHOTO, PHOTO]}}),
}


def version(path, number):
    source = replace(models.source(path), cache_dir=f"{path}.{number}")
    return Spec(
        name="m", version=number, source=source, info=models.inspect(path), job=1, version_id=number
    )


@pytest.mark.full
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_agrees_with_itself_in_a_shadow_and_in_a_replay(kind, tmp_path):
    make, requests = KINDS[kind]
    first = version(entry(make(tmp_path / "m")), 1)
    with serving({"m": Route({1: first, 2: replace(first, version=2)}, **SHADOW)}) as replica:
        watcher = watching(replica)
        for path, fields in requests.items():
            assert replica.post(path, json={"model": "m", **fields}).status_code == 200
        total = counted(replica, watcher, len(requests))
        assert total == pytest.approx(
            dict.fromkeys(("answered", "compared", "agreed"), len(requests))
        )
        for each in watcher.take():
            body = examples.decode_body(examples.encode(each.copy.body()))
            asked = replica.run(ask(replica.plane.pool.catalogue.find("m"), body))
            assert str(asked.answer) not in ("", "None", "nothing")


@pytest.mark.full
@pytest.mark.parametrize(("seed", "changed"), [(0, 0), (1, 2)])
def test_chats_are_compared_greedily_whatever_the_client_asked(seed, changed, tmp_path):
    paths = [
        language_models.babbler(tmp_path / f"{n}.gguf", seed=s) for n, s in enumerate([0, seed])
    ]
    specs = {number: version(path, number) for number, path in enumerate(paths, 1)}
    with serving({"m": Route(specs, **SHADOW)}) as replica:
        watcher = watching(replica)
        fields = {"model": "m", "messages": user("hi"), "max_tokens": 9, "temperature": 1}
        streamed = replica.post("/v1/chat/completions", json=fields | {"stream": True}).text
        replica.post("/v1/messages", json=fields)
        total = counted(replica, watcher, 2)
        assert (total["compared"], total["changed"], total["errors"]) == (2, changed, 0)
        assert streamed == watcher.take()[0].copy.reply.decode() + "data: [DONE]\n\n"
        assert np.isclose(total["agreed"], 2 - changed, atol=0.5)


def test_a_tensor_model_is_asked_with_a_photo_or_with_missing_values(tmp_path):
    routes = {
        "m": route("m", tmp_path, models.adder(1)),
        "p": route("p", tmp_path, models.adder(0, (-1, 2, 2, 3))),
    }
    nan = examples.Array("<f8", (4,), np.float64([np.nan, 1, 2, 3]).tobytes())
    given = {"m": examples.Arrays({"x": nan}), "p": examples.File(base64.b64decode(PHOTO))}
    with serving(routes) as replica:
        for name, start in [("m", "y: [nan, 2, 3, 4]"), ("p", "y: [0, 0, 255,")]:
            model = replica.plane.pool.catalogue.find(name)
            asked = replica.run(ask(model, to_request(given[name], model.spec.info)))
            assert str(asked.answer).startswith(start)
