import json
from contextlib import closing

import pytest

from tests import encoders
from tests.cli.calling import data, ok, refusal, remote, rows
from tests.server import KEY
from vinoteca.cli.client import Refused
from vinoteca.cli.client.remote import RemoteClient
from vinoteca.cli.running.chat import Chat
from vinoteca.cli.running.finding import Found
from vinoteca.cli.running.inputs import read_inputs

pytestmark = pytest.mark.full


def test_an_answer_goes_to_stdout_and_its_reasoning_to_stderr(texts):
    assert ok(texts, "run", "parrot", input="[scripts]") == "é中🙂 שלום\u2028नमस्ते\n"
    done = remote(texts, "run", "parrot", "[think]")
    assert (done.stdout, "Let me see." in done.stderr) == ("Four.\n", True)
    cut = data(texts, "run", "parrot@1", "[hello]", "--max_tokens", 2, key="")
    assert (cut["content"], cut["finish_reason"]) == ("Hello,", "length")
    assert "temperature" in refusal(texts, "run", "parrot", "[hello]", "-p", "temperature=hot")


def test_a_chat_sends_its_earlier_turns(texts, capsys):
    reveal = {"chat_template_kwargs": (switch := {"reveal": False})}
    with closing(RemoteClient(texts.url, KEY)) as server:
        chat = Chat(server, Found("parrot", "", "generation"), "Be brief.", reveal)
        chat.ask(read_inputs(["[hello]"]))
        switch["reveal"] = True
        with pytest.raises(Refused) as raised:
            chat.ask(read_inputs(["Again"]))
    sent, _ = json.JSONDecoder().raw_decode(str(raised.value), str(raised.value).index("[{"))
    assert [m["content"] for m in sent] == ["Be brief.", "[hello]", "Hello, world!", "Again"]
    assert capsys.readouterr().out == "Hello, world!\n"


def test_encoders_give_a_vector_and_a_ranking(texts):
    vector = json.loads(ok(texts, "run", "embedder", "a"))
    assert vector == pytest.approx(encoders.unit(encoders.token_vectors("a").mean(0)), abs=1e-5)
    body = {"model": "reranker", "query": "a", "documents": ["b", "c"]}
    ranked = texts.http.post("/v1/rerank", json=body).json()["results"]
    printed = rows(ok(texts, "run", "reranker", "a", "b", "c"))[1:]
    assert [row[1] for row in printed] == [body["documents"][each["index"]] for each in ranked]
