"""Real models from Hugging Face, through the clients that people use, on both servers."""

import asyncio
import json
import shutil

import numpy as np
import openai
import pydantic
import pytest

from tests.chats import WEATHER, ask, both_ways, user
from tests.server import Server, run

pytestmark = pytest.mark.release

CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
EMBEDDER, EMBEDDER_ONNX = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
QUESTION = "What is the capital of France?"
TEXTS = [
    "Paris is the capital and largest city of France.",
    "Berlin has about 3.7 million inhabitants.",
    "France is known for its wines.",
    "La capitale de la France est Paris. 巴黎是法国的首都 🙂",
    "def add(a, b):\n\treturn a + b",
    "The capital of a firm is the money that its owners have put into it. " * 50,
]


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for repository in (CHAT, EMBEDDER, EMBEDDER_ONNX, RERANKER):
        pulled = run("pull", repository, "--data_dir", folder, seconds=900)
        assert pulled.returncode == 0, pulled.stderr
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def real(data_dir):
    with Server(data_dir) as server:
        for name in (CHAT, EMBEDDER, EMBEDDER_ONNX, RERANKER):
            assert (model := server.settled(f"models/{name}/"))["serving"] == [1], model
        yield server


@pytest.fixture
def client(real):
    with openai.OpenAI(base_url=f"{real.url}/v1", api_key="unused", max_retries=0) as client:
        yield client


def test_the_model_answers_and_stops(client):
    _, text, _, reason = both_ways(client, CHAT, QUESTION)
    assert ("Paris" in text, reason) == (True, "stop")
    assert both_ways(client, CHAT, QUESTION, stop="ris")[1] == text.partition("ris")[0]


def test_the_async_client_streams_several_answers_at_once(real):
    capitals = {"France": "Paris", "Italy": "Rome", "Japan": "Tokyo", "Spain": "Madrid"}

    async def chat(client, country):
        stream = await ask(client, CHAT, f"What is the capital of {country}?", stream=True)
        return "".join([chunk.choices[0].delta.content or "" async for chunk in stream])

    async def main():
        async with openai.AsyncOpenAI(base_url=f"{real.url}/v3", api_key="unused") as client:
            return await asyncio.gather(*(chat(client, country) for country in capitals))

    for capital, answer in zip(capitals.values(), asyncio.run(main()), strict=True):
        assert capital in answer


def test_prompts_are_those_that_transformers_makes(real, client):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(CHAT)
    wanted = tokenizer.apply_chat_template(user(TEXTS[3]), add_generation_prompt=True)["input_ids"]
    assert ask(client, CHAT, TEXTS[3], max_tokens=1).usage.prompt_tokens == len(wanted)
    tokens = real.http.post("/v3/tokenize", json={"model": CHAT, "text": TEXTS}).json()["tokens"]
    assert tokens == tokenizer(TEXTS)["input_ids"]


def test_a_schema_and_a_forced_call_hold(client):
    class City(pydantic.BaseModel):
        name: str = pydantic.Field(max_length=300)
        beauty: float = pydantic.Field(ge=0, le=1)

    options = {"model": CHAT, "messages": user(QUESTION), "temperature": 0, "max_tokens": 100}
    reply = client.chat.completions.parse(response_format=City, **options)
    assert isinstance(reply.choices[0].message.parsed, City)

    forced = {"tools": [WEATHER], "tool_choice": "required", "max_tokens": 60}
    calls = both_ways(client, CHAT, "How is the weather in Oslo?", **forced)[2]
    assert calls[0] == ("weather", '{"city": "Oslo"}')


@pytest.mark.parametrize("name", [EMBEDDER, EMBEDDER_ONNX])
def test_vectors_are_those_of_sentence_transformers(client, name):
    from sentence_transformers import SentenceTransformer

    # The ONNX repository does not state the original's limit of 256 tokens.
    texts = TEXTS if name == EMBEDDER else TEXTS[:-1]
    wanted = SentenceTransformer(EMBEDDER, device="cpu").encode(texts)
    reply = client.embeddings.create(model=name, input=texts, extra_body={"truncate": True})
    vectors = np.array([item.embedding for item in reply.data])
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert (vectors * wanted).sum(axis=1).min() >= 0.999


def test_documents_are_ordered_as_by_sentence_transformers(real):
    from sentence_transformers import CrossEncoder

    wanted = CrossEncoder(RERANKER, device="cpu").rank(QUESTION, TEXTS)
    body = {"model": RERANKER, "query": QUESTION, "documents": TEXTS, "truncate": True}
    results = real.http.post("/v3/rerank", json=body).json()["results"]
    assert [result["index"] for result in results] == [item["corpus_id"] for item in wanted]
    scores = 1 / (1 + np.exp([-item["score"] for item in wanted]))
    np.testing.assert_allclose([result["relevance_score"] for result in results], scores, atol=0.01)


@pytest.fixture
def saved(tmp_path):
    """A tiny Llama from save_pretrained, with code beside it that leaves a mark if it is run."""
    from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 96, "intermediate_size": 96, "num_attention_heads": 3}
    config = LlamaConfig(num_hidden_layers=2, vocab_size=49152, **sizes)
    config.auto_map = {"AutoConfig": "custom.Config", "AutoModelForCausalLM": "custom.Model"}
    folder = tmp_path / "saved"
    LlamaForCausalLM(config).save_pretrained(folder, max_shard_size="20MB")
    AutoTokenizer.from_pretrained(CHAT).save_pretrained(folder)
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'mark')!r}, 'w')")
    yield folder
    assert not (tmp_path / "mark").exists()


@pytest.mark.parametrize("real", ["uvicorn"], indirect=True)
def test_an_uploaded_folder_is_converted_and_its_code_is_never_run(real, client, saved):
    config = json.loads((saved / "config.json").read_text("utf-8"))
    (saved / "config.json").write_text(json.dumps(config), "utf-8-sig")
    version = real.add("converted", saved, weight_format="int4")
    assert (version["serving"], version["format"]) == (True, "OpenVINO IR"), version
    assert version["files"]["openvino_model.bin"] < 2 * 49152 * 96 * 1.2
    assert ask(client, "converted", "hi", {"ignore_eos": True}).usage.completion_tokens == 30

    (saved / "config.json").write_text(json.dumps(config | {"model_type": "its_own"}))
    assert "never run" in real.add("converted", saved)["error"]
    redirected = {"export_model_type": "llava-qwen2", "mm_vision_tower": str(saved)}
    (saved / "config.json").write_text(json.dumps(config | redirected))
    assert "never run" in real.add("converted", saved)["error"]
    (saved / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    assert "lack 9 of the weights" in real.add("converted", saved)["error"]
