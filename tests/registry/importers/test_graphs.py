import json
import subprocess
import sys

import pytest

from registry.errors import Rejected
from registry.ovms.graph.options import CALCULATORS
from registry.ovms.graph.reading import read_graph

LLM, EMBED, RERANK, HEAR, SPEAK, DRAW = CALCULATORS
LLM_DEFAULTS = {"kind": "generation", "enable_prefix_caching": False, "best_of_limit": 20}


def graph(options="", calculator=LLM, path='models_path: "./"'):
    """The options are on line 9."""
    return f"""# A comment with a {{ brace
input_stream: "IN:question"
node {{
  calculator: "{calculator}", input_stream: ["IN:question", "BACK:again"]
  input_stream_info: {{ tag_index: 'BACK:0', back_edge: true }}
  node_options: {{
    [type.googleapis.com / mediapipe.{CALCULATORS[calculator].message}]: {{
      {path}
      {options}
    }}
  }}
  input_stream_handler {{ options {{ [some.Handler.ext] {{ sync_set {{ tag_index: "BACK" }} }} }} }}
}}
executor {{ options {{ [type.googleapis.com / some.Pool] {{ threads: 4 ratio: -0.5 }} }} }}
"""


def properties(config, device="CPU"):
    return graph(f"device: '{device}' plugin_config: '{json.dumps(config)}'")


def refusal(text):
    with pytest.raises(Rejected) as caught:
        read_graph(text)
    return str(caught.value)


def test_absent_options_take_the_defaults_of_ovms():
    assert read_graph(graph()) == ("./", LLM_DEFAULTS, [])
    assert read_graph(graph("", RERANK)).settings == {"kind": "rerank", "max_allowed_chunks": 10000}
    _, settings, (warning,) = read_graph(graph("", EMBED))
    assert settings == {"kind": "embedding", "normalize_embeddings": True}
    assert "add pooling: CLS" in warning


def test_a_language_models_options_become_settings():
    text = graph("""max_num_seqs:7, device: "GPU.1", cache_size: 2; enable_prefix_caching: True
        plugin_config: '{"KV_CACHE_PRECISION": "u8"}' max_num_batched_tokens: 99999999
        best_of_limit: 3 max_tokens_limit: 50 tool_parser: "llama3" reasoning_parser: "none"
        pipeline_type: LM_CB dynamic_split_fuse: true enable_tool_guided_generation: false""")
    assert read_graph(text).warnings == []
    assert read_graph(text).settings == {
        "kind": "generation",
        "target_device": "GPU.1",
        "plugin_config": {"KV_CACHE_PRECISION": "u8"},
        "max_num_seqs": 7,
        "max_num_batched_tokens": 1_000_000,
        "cache_size": 2,
        "enable_prefix_caching": True,
        "best_of_limit": 3,
        "max_tokens_limit": 50,
        "tool_parser": "llama3",
        "reasoning_parser": "none",
    }


@pytest.mark.parametrize(
    ("calculator", "options", "expected"),
    [
        (EMBED, "pooling: CLS truncate: true", {"pooling": "CLS", "truncate": True}),
        (EMBED, "pooling: LAST normalize_embeddings: false", {"normalize_embeddings": False}),
        (EMBED, "pooling: MEAN max_length: 64", {"pooling": "MEAN", "context_length": 64}),
        (RERANK, "target_device: 'NPU'", {"target_device": "NPU"}),
        (LLM, "device: 'MULTI:GPU,CPU'", {"target_device": "MULTI:GPU,CPU"}),
        (RERANK, "max_allowed_chunks: 5", {"max_allowed_chunks": 5}),
        (RERANK, "max_position_embeddings: 12", {"context_length": 12}),
        (LLM, "response_parser: 'qwen3'", {"tool_parser": "hermes3", "reasoning_parser": "qwen3"}),
        (LLM, "response_parser: 'llama3' device: ''", {"tool_parser": "llama3"}),
    ],
)
def test_other_options_become_settings(calculator, options, expected):
    _, settings, warnings = read_graph(graph(options, calculator))
    assert expected.items() <= settings.items() and not warnings


@pytest.mark.parametrize("calculator", CALCULATORS)
def test_every_declared_option_is_mapped_ignored_or_refused(calculator):
    samples = {str: "'CPU'", int: "1", float: "1.5", bool: "true", dict: "{ anything: 1 }"}
    for name, kind in CALCULATORS[calculator].options.items():
        kind = dict if isinstance(kind, list) else kind  # A message that may be repeated.
        for value in kind if isinstance(kind, tuple) else [samples[kind]]:
            if name != "models_path":
                try:
                    assert read_graph(graph(f"{name}: {value}", calculator)).models_path == "./"
                except Rejected as error:
                    assert str(error).startswith(f"The graph's {name} ")


def test_every_spelling_of_a_graph_reads_the_same():
    usual = graph("cache_size: 3", path='models_path: "../módel"')
    extension = """node: < options { [mediapipe.LLMCalculatorOptions.ext] {
        models_path: "../" "módel", cache_size: 0x3 } } calculator: 'HttpLLMCalculator' >"""
    windows = "\ufeff" + usual.replace("\n", "\r\n")
    for text in (usual, extension, windows, usual.replace(" / ", "/").replace("]: {", "] {")):
        assert read_graph(text) == ("../módel", LLM_DEFAULTS | {"cache_size": 3}, [])


def test_the_properties_that_are_not_a_devices_own_are_taken_out():
    nested = {"NPU": {"NPU_TURBO": True, "MAX_PROMPT_LEN": "2000"}, "GPU": {"NUM_STREAMS": 2}}
    config = {"MIN_RESPONSE_LEN": 3000, "DEVICE_PROPERTIES": nested, "CACHE_DIR": "c"}
    _, settings, warnings = read_graph(properties(config | {"prompt_lookup": True}, "NPU"))
    assert settings["plugin_config"] == {"NPU_TURBO": True}
    assert (settings["max_prompt_len"], settings["context_length"]) == (2000, 5000)
    assert [warning.split()[0] for warning in warnings] == ["CACHE_DIR"]
    assert settings["prompt_lookup"] is True
    assert read_graph(properties({"prompt_lookup": "false"}, "CPU")).settings == LLM_DEFAULTS | {
        "target_device": "CPU"
    }
    fixed = read_graph(graph("""cache_size: 2 plugin_config: '{"prompt_lookup": true}'"""))
    assert fixed.settings == LLM_DEFAULTS | {"cache_size": 2}
    assert "prompt_lookup is ignored" in fixed.warnings[0]
    with pytest.raises(Rejected, match=r"prompt_lookup .* must be true or false"):
        read_graph(properties({"prompt_lookup": 5}, "CPU"))
    assert read_graph(graph("plugin_config: '{ }'")).settings == LLM_DEFAULTS


def test_what_changes_only_the_speed_is_one_warning_each():
    options = "draft_cache_size: 1 draft_eagle3_mode: false dynamic_split_fuse: false"
    _, settings, warnings = read_graph(graph(options))
    assert settings == LLM_DEFAULTS
    assert sorted(each.split()[2] for each in warnings) == [
        "draft_cache_size",
        "dynamic_split_fuse",
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (graph("tool_parser: 'glm'"), "tool_parser 'glm' is not supported. Choose one of"),
        (graph("reasoning_parser: 'glm'"), "leave the reasoning in the answer"),
        (graph("pipeline_type: OMNI"), "OMNI is not supported. Only text"),
        (graph("cache_eviction_config { start_size: 32 }"), "Remove it"),
        (graph("sparse_attention_config {}"), "Remove it"),
        (graph("max_length: 999999999", RERANK), "The graph's max_length cannot be used"),
        (graph("max_num_seqs: 0"), "max_num_seqs cannot be used. Give a number from 1"),
        (graph("plugin_config: '{oops'"), "not valid JSON"),
        (properties([]), "must be a JSON object"),
        (properties({"MAX_PROMPT_LEN": "long"}), "number of tokens"),
        (properties({"NUM_STREAMS": [1]}), "The value of NUM_STREAMS"),
        (graph(path=r'models_path: "a\0"'), "NUL character"),
        ("node { calculator: 'HttpLLMCalculator' node_options { value: 'x' } }", "as text"),
        (graph(path=""), "has no models_path"),
        (graph().replace(LLM, RERANK), "to its RerankCalculatorOVOptions"),
        ("", "no node"),
        ("a {" * 5000, "nested too deeply"),
    ],
    ids=lambda value: value[-20:],
)
def test_what_would_change_the_results_is_refused(text, words):
    assert words in refusal(text)


@pytest.mark.parametrize(
    ("text", "start"),
    [
        (graph("cache_sise: 1"), "Line 9, column 7 of the graph: 'cache_sise' is not a known"),
        (graph("truncate: true"), "Line 9, column 7 of the graph: 'truncate' is not a known"),
        (graph("cache_size: many"), "Line 9, column 19 of the graph: Couldn't parse integer"),
        (graph("cache_size: -1").replace("\n", "\r\n"), "Line 9, column 19 of the graph: Value"),
        (graph("pooling: MAX", EMBED), "Line 9, column 16 "),
        (graph("models_path: 'again'"), "Line 9, "),
        (graph().replace("LLMCalculatorOptions", "Other"), "Line 8, "),
        (graph("device: }"), "Line 9, column 15 "),
        (graph()[:150], "Line 5, "),
        ('{"model_config_list": []}', "Line 1, column 1 "),
    ],
    ids=lambda value: value[-20:],
)
def test_a_mistake_is_reported_with_its_place(text, start):
    assert refusal(text).startswith(start)


def test_a_graph_cut_off_anywhere_is_refused():
    text = graph("device: 'CPU'").partition("\nexecutor")[0]
    for end in range(0, len(text), 3):
        refusal(text[:end])


@pytest.mark.parametrize(
    ("calculators", "words"),
    [
        (["SessionCalculator", "EmbeddingsCalculator"], "Use EmbeddingsCalculatorOV"),
        (["RerankCalculator"], "Use RerankCalculatorOV"),
        (["PythonExecutorCalculator"], "Python custom nodes (docs/pipelines.md)"),
        (["OpenVINOInferenceCalculator"], "model's own folder"),
        ([LLM, LLM], "Only a graph of one node"),
    ],
)
def test_any_other_graph_is_refused_with_the_alternative(calculators, words):
    options = "node_options { [type.googleapis.com / mediapipe.Unknown] { size: 1 } }"
    text = "".join(f"node {{ calculator: '{name}' {options} }}" for name in calculators)
    assert words in refusal(text)


def test_protobuf_is_not_imported_until_a_graph_is_read():
    code = "import sys, registry.ovms.graph.reading; sys.exit('google.protobuf' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_graphs_of_speech_and_images():
    assert read_graph(graph("enable_word_timestamps: true", HEAR)) == (
        "./",
        {"kind": "transcription"},
        [],
    )
    _, settings, (warning,) = read_graph(
        graph('speed_min: 0.25 voices { name: "a" path: "a.bin" }', SPEAK)
    )
    assert settings == {"kind": "speech"}
    assert "each voices/NAME.bin in the model's folder is a voice" in warning
    settings = read_graph(graph('device: "GPU" max_num_inference_steps: 5000', DRAW)).settings
    assert settings == {
        "kind": "image_generation",
        "target_device": "GPU",
        "max_resolution": "4096x4096",
        "max_num_inference_steps": 1000,
    }
    assert "default_resolution cannot be used" in refusal(graph('default_resolution: "big"', DRAW))
    assert "Merge the adapter" in refusal(graph('lora_adapters { alias: "a" path: "b" }', DRAW))
