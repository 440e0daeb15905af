"""config.json and graph.pbtxt."""

import json
import re

import pytest
from django.db import transaction
from google.protobuf.text_encoding import CEscape
from hypothesis import given, reject
from hypothesis import strategies as st

from registry.contract.serving import check_storable
from registry.errors import Rejected
from registry.ovms.graph.options import CALCULATORS
from registry.ovms.graph.reading import read_graph
from registry.ovms.report import report
from registry.ovms.scan import Origin, scan
from registry.services import config_file
from tests.fuzz.strategies import damaged, examples, mutated, spoiled_json
from tests.ovms import files

LLM = ("HttpLLMCalculator", "LLMCalculatorOptions")
GRAPHS = [
    files.graph(
        *LLM,
        """models_path: "." pipeline_type: LM max_num_seqs: 3 tool_parser: "llama3" device: "AUTO"
        plugin_config: '{"DEVICE_PROPERTIES": {"NPU": {"MAX_PROMPT_LEN": 9}}, "A": 1.5}' """,
    ),
    """input_stream: ["a", 'b']  # Comment
    node < calculator: "EmbeddingsCalculatorOV"
    options { [mediapipe.EmbeddingsCalculatorOVOptions.ext]
    { models_path: "." pooling: CLS truncate: true } } handler { [a.b] { c: -0.5 } } >""",
]
TOKENS = (*"{}<>[]:,;#'-9", "\\0", "\\xff", "\\\\ud800", "e999", "9" * 30, 'value: "a"', "node {}")

TENSOR = {"x": {"datatype": "FP32", "shape": "(-1,4)"}}
PARTS = [
    files.config(
        {"name": "a", "base_path": "good", "shape": {"x": "(1,4)"}, "layout": "NC", "nireq": 2},
        {"name": "b", "base_path": "good", "batch_size": 2, "mean": [1, 2.5], "scale": "2"},
    ),
    files.config(
        {"name": "a", "base_path": "good", "target_device": "MULTI:CPU", "stateful": True}
        | {"model_version_policy": {"specific": {"versions": [1]}}, "plugin_config": {"A": 1.5}},
        monitoring={"metrics": {"enable": True, "metrics_list": ["ovms_streams"]}},
    ),
    files.config(mediapipe_config_list=[{"name": "chat", "graph_path": "graph.pbtxt"}]),
    files.config(
        pipeline_config_list=[
            files.pipeline(
                files.node("n", "good", keys={"version": 1, "demultiply_count": 2}, x="request.x"),
                files.node("o", "custom own", keys={"gather_from_node": "n"}, x="n.y"),
                y="o.y",
            )
        ],
        custom_node_library_config_list=[
            {"name": "own", "base_path": "nodes.py:run", "inputs": TENSOR, "outputs": TENSOR}
        ],
    ),
]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("config")
    files.touch(root, "good/1/model.onnx", "chat/model.gguf", "nodes.py")
    (root / "chat/graph.pbtxt").write_text(GRAPHS[0])
    return root


def read(root, content):
    if re.search(rb'"(/|\\\\)|://|\.\.', content):
        reject()  # No entry may lead out of this test's folder.
    (root / "config.json").write_bytes(content)
    return scan(Origin(path=str(root / "config.json")))


def test_the_files_that_are_spoiled_below_are_good_to_begin_with(root):
    for part in PARTS:
        assert {line.verdict for line in report(read(root, beside_a_good_entry(part)))} == {"ok"}
    assert [read_graph(text).models_path for text in GRAPHS] == [".", "."]


def beside_a_good_entry(part):
    entries = part.get("model_config_list") if isinstance(part, dict) else None
    if isinstance(entries, list):
        part = part | {"model_config_list": [{"config": {"name": "good"}}, *entries]}
    return json.dumps(part).encode()


@examples(120)
@given(st.sampled_from(PARTS).flatmap(lambda part: mutated(part, "good", "chat", "subconfig")))
def test_a_file_is_refused_whole_or_its_good_entry_is_unharmed(root, part):
    try:
        found = read(root, beside_a_good_entry(part))
    except Rejected as error:
        assert "config.json is not valid" in str(error)
        check_storable(str(error))
    else:
        assert found.entries["good"] == files.look(root, {"name": "good"}).entries["good"]
        check_storable(report(found))


@pytest.mark.django_db
@examples(30)
@given(st.sampled_from(PARTS).flatmap(spoiled_json))
def test_the_registry_takes_any_file_that_is_read_and_then_rests(root, content):
    try:
        found = read(root, content)
    except Rejected:
        reject()
    with transaction.atomic():
        config_file.take_lease("file", "test")
        config_file.apply(found)
        assert not config_file.apply(found)
        transaction.set_rollback(True)


OPTIONS = [f" {name}: 1 " for each in CALCULATORS.values() for name in each.options]


@examples(200)
@given(st.sampled_from(GRAPHS), st.data())
def test_a_graph_is_refused_or_gives_what_can_be_stored(text, data):
    text = data.draw(damaged(text, *TOKENS) | damaged(text, *OPTIONS))
    try:
        graph = read_graph(text.replace("\ud800", ""))  # It is read from UTF-8.
    except Rejected as error:
        assert "graph" in str(error)
    else:
        check_storable([graph.models_path, graph.warnings, graph.settings.get("plugin_config")])
        json.dumps(graph.settings, allow_nan=False)


@examples(30)
@given(st.text(st.characters(codec="utf-8", min_codepoint=1), min_size=1), st.integers(1, 4096))
def test_a_graphs_options_are_read_as_protobuf_writes_them(path, count):
    options = f'models_path: "{CEscape(path.encode(), False)}" max_num_seqs: {count:#x}'
    graph = read_graph(files.graph(*LLM, options))
    assert (graph.models_path, graph.settings["max_num_seqs"]) == (path, count)
