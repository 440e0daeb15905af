import asyncio
import math

import numpy as np
import openai
import pytest

from tests.chats import refusal
from tests.encoders import token_vectors, unit
from tests.server import tensor

TEXTS = ["a b c d e f g h i j", "", "z", "q r s"]


def expected(text, dimensions=None):
    return unit(token_vectors(text).mean(0)[:dimensions])


@pytest.mark.parametrize("options", [{}, {"encoding_format": "float"}, {"dimensions": 3}], ids=str)
def test_texts_of_mixed_lengths_get_their_own_vectors(client, options):
    reply = client.embeddings.create(model="embedder", input=TEXTS * 100, **options)
    assert [item.index for item in reply.data] == list(range(400))
    wanted = [expected(text, options.get("dimensions")) for text in TEXTS * 100]
    np.testing.assert_allclose([item.embedding for item in reply.data], wanted, atol=1e-5)
    assert reply.usage.prompt_tokens == 100 * (12 + 2 + 3 + 5)


def test_concurrent_requests_keep_their_own_vectors(texts):
    async def main():
        async with openai.AsyncOpenAI(base_url=f"{texts.url}/v1", api_key="unused") as client:
            calls = (client.embeddings.create(model="embedder", input=text) for text in TEXTS * 10)
            return await asyncio.gather(*calls)

    for text, reply in zip(TEXTS * 10, asyncio.run(main()), strict=True):
        np.testing.assert_allclose(reply.data[0].embedding, expected(text), atol=1e-5)


def test_too_long_a_text_is_refused_unless_truncation_is_asked_for(client):
    text = f"{TEXTS[0]} k"
    error = refusal(client.embeddings.create, model="embedder", input=["a", text])
    assert "Input 1 has 13 tokens" in error["message"]
    assert "is 12 tokens" in error["message"]
    for long in (text, text * 50_000):
        cut = client.embeddings.create(model="embedder", input=long, extra_body={"truncate": True})
        np.testing.assert_allclose(cut.data[0].embedding, expected(TEXTS[0]), atol=1e-5)


@pytest.mark.parametrize("tokens", [[5, 6], [[5, 6]]], ids=str)
def test_token_arrays_are_refused_with_the_langchain_cure(client, tokens):
    error = refusal(client.embeddings.create, model="embedder", input=tokens)
    assert "check_embedding_ctx_length=False" in error["message"]


def test_more_dimensions_than_the_model_has_are_refused(client):
    error = refusal(client.embeddings.create, model="embedder", input="a", dimensions=9)
    assert error["param"] == "dimensions"


def test_an_embedding_model_still_takes_tensors(texts):
    inputs = {"input_ids": [[1, 2]], "attention_mask": [[1, 1]], "token_type_ids": [[0, 0]]}
    reply = texts.infer("embedder", *(tensor(n, v, "INT64") for n, v in inputs.items()))
    np.testing.assert_allclose(reply.json()["outputs"][0]["data"], token_vectors("").ravel())


def rerank(texts, documents, query="z q", **options):
    body = {"model": "reranker", "query": query, "documents": documents, **options}
    return texts.http.post("/v3/rerank", json=body).json()


def score(hits):
    return pytest.approx(1 / (1 + math.exp(1 - hits)))


def test_rerank_orders_documents_by_score(texts):
    documents = ["a", {"text": "z z b"}, "z", ""]
    assert rerank(texts, documents, top_n=2, return_documents=True)["results"] == [
        {"index": 1, "relevance_score": score(2), "document": {"text": "z z b"}},
        {"index": 2, "relevance_score": score(1), "document": {"text": "z"}},
    ]
    assert rerank(texts, documents)["results"][2:] == [
        {"index": index, "relevance_score": score(0)} for index in (0, 3)
    ]


def test_a_long_document_scores_as_its_best_passage(texts):
    def scored(**options):
        return rerank(texts, ["a " * 20 + "a z z z"], **options)["results"][0]["relevance_score"]

    assert scored() == score(3)
    assert scored(truncate=True) == score(0)
    assert scored(max_tokens_per_doc=22) == score(1)
    assert rerank(texts, ["a " * 20], query="a " * 6)["error"]["param"] == "query"
