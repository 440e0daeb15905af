"""A model's files cannot make the server read outside their folder.

Links in archives are in tests/registry/importers/test_importers.py, and templates in tests/engine.
"""

import json
import shutil

import numpy as np
import onnx
import pytest
import safetensors.numpy

from inference.engine.errors import LoadError
from inference.engine.graph.reading import read_graph
from registry.errors import Rejected
from registry.importers import clean_copy
from tests import encoders, models
from tests.encoders import write_json

MARKER = "a_word_from_outside"


def with_weights_at(path, location, offset=None):
    """An ONNX model in a folder of its own. The true weights lie above it, and beside that."""
    outer = path.parent.parent
    model = onnx.load(models.linear_onnx(outer / "m.onnx", "m.data"), load_external_data=False)
    for folder in (path.parent, outer / f"{path.parent.name}2"):
        folder.mkdir(exist_ok=True)
    shutil.copy(outer / "m.data", folder)
    for weights in model.graph.initializer:
        entries = {entry.key: entry for entry in weights.external_data}
        entries["location"].value = location.format(outer=outer)
        if offset:
            entries["offset"].value = str(offset)
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.parametrize("file", ["m.onnx", "m.pb"])  # OpenVINO goes by the content.
@pytest.mark.parametrize(
    "location", ["../m.data", "{outer}/m.data", "../inner2/m.data", "a/../../m.data", "..\\m.data"]
)
def test_onnx_weights_cannot_lie_outside(tmp_path, file, location):
    path = with_weights_at(tmp_path / "inner" / file, location)
    (path.parent / "a").mkdir()
    with pytest.raises(LoadError):
        read_graph(models.source(path))


def test_onnx_weights_cannot_lie_behind_a_link(tmp_path):
    path = with_weights_at(tmp_path / "inner/m.onnx", "m.data")
    (path.parent / "m.data").symlink_to(tmp_path / "m.data")
    with pytest.raises(LoadError):
        read_graph(models.source(path))
    (path.parent / "m.data").unlink()
    shutil.copy(tmp_path / "m.data", path.parent)
    assert read_graph(models.source(path)).inputs


@pytest.mark.parametrize(
    ("file", "kind"), [("m.onnx", ""), ("m.pb", ""), ("openvino_model.xml", "generation")]
)
def test_onnx_weights_cannot_lie_in_the_servers_memory(tmp_path, file, kind):
    marker = np.full(12, 7, np.float32)
    path = with_weights_at(tmp_path / "inner" / file, "*/_ORT_MEM_ADDR_/*", marker.ctypes.data)
    for name in ("openvino_tokenizer.xml", "openvino_detokenizer.xml"):
        path.with_name(name).touch()
    with pytest.raises(LoadError, match="gives a memory address"):
        models.inspect(path, kind=kind)


def test_an_ir_graph_takes_in_no_other_file(tmp_path):
    graph, _ = models.save(models.adder(1), tmp_path)
    (tmp_path / "marker").write_text(MARKER)
    entity = f'<!DOCTYPE net [<!ENTITY outside SYSTEM "{(tmp_path / "marker").as_uri()}">]>'
    text = graph.read_text("utf-8").replace("<net ", f"{entity}<net ").replace('"y"', '"&outside;"')
    graph.write_text(text)
    assert read_graph(models.source(graph)).output().names == {"&outside;"}


def test_an_ir_constant_cannot_lie_past_its_weights(tmp_path):
    graph, _ = models.save(models.adder(1), tmp_path)
    for offset in (4, 2**64 - 2):
        graph.with_name("moved.bin").write_bytes(bytes(4))
        moved = graph.with_name("moved.xml")
        moved.write_text(graph.read_text("utf-8").replace('offset="0"', f'offset="{offset}"'))
        with pytest.raises(LoadError):
            read_graph(models.source(moved))


@pytest.mark.parametrize("module", ["Pooling", "Dense"])
@pytest.mark.parametrize("place", ["../outside", "{outer}/outside"])
def test_an_encoders_module_cannot_lie_outside(tmp_path, module, place):
    folder = encoders.embedder(
        tmp_path / "inner", modules=("Pooling", "Dense")[: 1 + (module == "Dense")]
    )
    write_json(tmp_path / "outside/config.json", {"pooling_mode_cls_token": True})
    layer = {"linear.weight": np.eye(8, dtype=np.float32)}
    safetensors.numpy.save_file(layer, tmp_path / "outside/model.safetensors")
    modules = json.loads((folder / "modules.json").read_text("utf-8"))
    modules[-1]["path"] = place.format(outer=tmp_path)
    write_json(folder / "modules.json", modules)
    with pytest.raises(LoadError, match=r"outside/\S+ is missing"):
        models.inspect(folder / "openvino_model.xml")


@pytest.fixture
def saved(tmp_path):
    """Writes a save_pretrained folder with these files, beside a vocabulary that is not its own."""
    words = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n"
    (tmp_path / "outside.txt").write_text(words + MARKER)

    def write(files):
        folder = tmp_path / "saved"
        for name, content in ({"config.json": {"model_type": "bert"}} | files).items():
            text = json.dumps(content).replace("OUTER", str(tmp_path))
            write_json(folder / name, json.loads(text))
        (folder / "vocab.txt").write_text(words + "own")
        (folder / "model.safetensors").touch()
        return folder

    return write


@pytest.mark.full
@pytest.mark.parametrize("file", ["tokenizer_config.json", "special_tokens_map.json"])
def test_a_conversion_takes_no_vocabulary_from_outside(saved, tmp_path, file):
    from transformers import AutoTokenizer

    folder = saved({file: {"vocab_file": "OUTER/outside.txt"}})
    assert MARKER in AutoTokenizer.from_pretrained(folder).get_vocab()
    clean_copy.make(folder, tmp_path / "clean")
    words = AutoTokenizer.from_pretrained(tmp_path / "clean").get_vocab()
    assert "own" in words and MARKER not in words


def test_a_conversion_sees_no_path_and_every_text(saved, tmp_path):
    texts = {"id2label": {"0": "/m/09x0r"}, "sep_token": "/", "chat_template": "https://a/../b"}
    texts |= {"stop_strings": ["/end", "~~~"], "default_system_prompt": "See https://a.example"}
    paths = {
        "transformers_weights": "../other.safetensors",
        "tokenizer_file": "OUTER/outside.txt",
        "merges_file": "~/merges.txt",
        "vocab_file": "http://127.0.0.1/vocab.model",
    }
    kept = texts | {"name_or_path": "team/model", "size": [1, 2]}
    nested = {"inner": paths | {"a": None}, "configuration_files": ["config./../../a.json"]}
    clean_copy.make(saved({"config.json": kept | paths | nested}), tmp_path / "clean")
    seen = json.loads((tmp_path / "clean/config.json").read_text("utf-8"))
    assert seen == kept | {"inner": {"a": None}, "configuration_files": []}


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("model.safetensors.index.json", {"weight_map": {"w": "../a.safetensors"}}, "did not come"),
        ("model.safetensors.index.json", {"weight_map": {"w": "OUTER/a.safetensors"}}, "did not"),
        ("tokenizer.json", {"model": {"vocab": "OUTER/outside.txt"}}, "names a file"),
        ("vocab.json", "OUTER/outside.txt", "not a JSON object"),
        ("tokenizer_config.json", {"chat_template": [{"name": "../../a"}]}, "chat template"),
        ("tokenizer_config.json", {"chat_template": {"OUTER/a": ""}}, "chat template"),
    ],
)
def test_a_conversion_refuses_a_path_that_it_cannot_drop(saved, tmp_path, file, content, words):
    with pytest.raises(Rejected, match=words):
        clean_copy.make(saved({file: content}), tmp_path / "clean")
