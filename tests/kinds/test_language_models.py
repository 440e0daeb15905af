"""What a check makes of a language model's files."""

import json
import shutil
from types import SimpleNamespace

import pytest
from tokenizers import Tokenizer, decoders, normalizers
from tokenizers.models import BPE

from inference.dataplane.chat.sampling import resolve
from inference.engine.errors import BadRequest, LoadError
from inference.engine.runtime import genai
from inference.engine.text.types import Chat
from inference.kinds.generation import templates
from inference.kinds.generation.gguf.header import read_header
from inference.kinds.generation.gguf.tokenizer import build_tokenizer
from inference.kinds.generation.metadata import read_metadata
from inference.kinds.generation.prompts import prepare
from inference.kinds.generation.vocabulary import load_vocabulary
from inference.process.backoff import Backoff
from inference.protocols.sampling import SamplingBody
from tests import language_models, models
from tests.chats import WEATHER, user
from tests.encoders import write_json


@pytest.fixture(scope="module")
def gguf(tmp_path_factory):
    return language_models.babbler(tmp_path_factory.mktemp("gguf") / "model.gguf")


@pytest.fixture(scope="module")
def exported(gguf, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    genai().LLMPipeline(shutil.copy(gguf, folder), "CPU", enable_save_ov_model=True)
    (folder / gguf.name).unlink()
    return folder


@pytest.fixture
def folder(exported, tmp_path):
    """An OpenVINO GenAI folder with nothing but its three graphs."""
    return shutil.copytree(exported, tmp_path / "model")


def read(path, **settings):
    source = models.source(path, **settings)
    vocabulary = load_vocabulary(source)
    return read_metadata(source, vocabulary)[0], vocabulary


def test_a_bare_genai_folder_is_detected_and_warns_of_its_context(folder):
    info = models.inspect(folder / "openvino_model.xml")
    assert (info.kind, info.context_length) == ("generation", 2048)
    assert "context_length" in info.warning
    _, vocabulary = read(folder / "openvino_model.xml")
    tokens = vocabulary.encode("ab中<|im_end|>", True)
    assert b"".join(map(vocabulary.pieces.get, tokens)).decode() == "ab中<|im_end|>"
    assert [token in vocabulary.special for token in tokens] == [False] * 4 + [True]


def test_a_folders_own_files_give_the_defaults(folder):
    write_json(folder / "config.json", {"max_position_embeddings": 99, "eos_token_id": 1})
    generation = {"eos_token_id": [2, 3], "temperature": 0.6, "top_k": 20, "max_new_tokens": 50}
    (folder / "generation_config.json").write_text(json.dumps(generation), "utf-8-sig")
    named = [
        {"name": "default", "template": "{{ bos_token }}plain"},
        {"name": "tool_use", "template": "<tool_call>{{ tools | length }}"},
    ]
    write_json(folder / "tokenizer_config.json", {"chat_template": named, "bos_token": "<s>"})
    metadata, vocabulary = read(folder / "openvino_model.xml")
    assert (metadata.context_length, metadata.stop_token_ids) == (99, (2, 3))
    assert metadata.defaults == {"temperature": 0.6, "top_k": 20, "max_tokens": 50}
    sampling = resolve(SamplingBody.of({"top_k": 5}).options(), SimpleNamespace(metadata=metadata))
    assert (sampling.temperature, sampling.top_k, sampling.max_tokens) == (0.6, 5, 50)
    assert prepare(Chat(user("a")), metadata, vocabulary).text == "<s>plain"
    assert prepare(Chat(user("a"), [WEATHER]), metadata, vocabulary).text == "<tool_call>1"


def test_a_folder_without_its_tokenizer_says_what_is_missing(folder):
    (folder / "openvino_detokenizer.xml").unlink()
    with pytest.raises(LoadError, match=r"needs openvino_detokenizer\.xml"):
        models.inspect(folder / "openvino_model.xml")


def test_sentencepiece_tokens_become_their_bytes(tmp_path):
    spellings = ["▁a", "▁", "a", "<0xE4>", "<0xB8>", "<0xAD>"]
    vocabulary = {spelling: number for number, spelling in enumerate(spellings)}
    tokenizer = Tokenizer(BPE(vocabulary, [("▁", "a")], byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback()])
    tokenizer.add_special_tokens(["<｜end▁of▁text｜>"])  # noqa: RUF001
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    loaded = load_vocabulary(models.source(tmp_path / "openvino_model.xml"))
    assert b"".join(map(loaded.pieces.get, loaded.encode("a 中", True))).decode() == " a 中"
    assert (loaded.spaces_words, loaded.special) == (True, {6})


def test_a_llama_3_gguf_begins_plain_prompts_with_its_first_token(gguf):
    tokenizer = build_tokenizer(read_header(gguf).metadata | {"tokenizer.ggml.pre": "llama-bpe"})
    assert tokenizer.encode("a").ids == [257, 97]
    assert tokenizer.encode("a", add_special_tokens=False).ids == [97]


@pytest.mark.parametrize("keep", [0, 30, 2000, -100])
def test_a_gguf_file_that_is_cut_off_is_refused(gguf, tmp_path, keep):
    (cut := tmp_path / "cut.gguf").write_bytes(gguf.read_bytes()[:keep])
    with pytest.raises(LoadError, match="cut off"):
        models.inspect(cut)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"chat_template": "{% if %}"}, "error in line 1"),
        ({"chat_template": "{{ nothing.at.all }}"}, "'nothing' is undefined"),
        ({"context_length": 5000}, "own limit is 1,024"),
        ({"kind": "embedding"}, "can only generate"),
        ({"target_device": "NPU.57"}, "no NPU.57 here"),
    ],
)
def test_settings_that_do_not_suit_the_model_fail_its_check(gguf, settings, words):
    with pytest.raises(LoadError, match=words):
        models.inspect(gguf, **settings)


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("{{ ''.__class__.__mro__ }}", "unsafe"),
        ("{{ messages.clear() }}", "unsafe"),
        ("{% include 'config.json' %}", "no loader"),
        (
            "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
            "finish",
        ),
    ],
)
def test_a_template_runs_in_a_sandbox(template, words, monkeypatch):
    monkeypatch.setattr(templates, "CPU_SECONDS", 0.2)
    with pytest.raises(BadRequest, match=words):
        templates.render(template, {"messages": []})


def test_a_template_that_knows_no_tools_is_told_of_them_in_plain_messages(gguf):
    call = {"function": {"name": "weather", "arguments": {"city": "Rome"}}}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        *({"role": "tool", "content": text} for text in ("warm", "dry")),
    ]
    text = prepare(Chat(messages, [WEATHER]), *read(gguf)).text
    system, assistant, results, _ = text.split("<|im_end|>\n")
    assert system.startswith("<|im_start|>system\nBe brief.\n\n")
    assert json.dumps(WEATHER["function"]) in system
    assert assistant.endswith('\n{"name": "weather", "arguments": {"city": "Rome"}}\n</tool_call>')
    assert results.startswith("<|im_start|>user\n<tool_response>\nwarm\n</tool_response>\n<tool_r")


def test_a_model_without_a_template_points_to_completions(tmp_path):
    path = language_models.babbler(tmp_path / "base.gguf", template="")
    with pytest.raises(BadRequest, match="/v1/completions"):
        prepare(Chat(user("a")), *read(path))


def test_restarts_wait_longer_while_a_process_keeps_dying_young():
    back_off, key, waits = Backoff(), ("model", 1), []
    for life in [1] * 8 + [100]:
        back_off.started(key, 0)
        waits.append(back_off.died(key, life))
    assert waits == [0.5, 1, 2, 4, 8, 16, 30, 30, 0.5]
    assert back_off.died(key, 200) is None
