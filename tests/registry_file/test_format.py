import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.errors import Rejected
from registry.models import Model
from registry.models.model import EDITABLE, FOR_PIPELINES
from vinoteca.registry_file.format import reading, settings, tree, typed, writing
from vinoteca.registry_file.format.mistakes import BadFile, Mistakes
from vinoteca.registry_file.format.schema import ModelEntry, RegistryFile, VersionEntry

SUM = "0" * 64
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(12))


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (path := tmp_path / "registry.yaml").write_bytes(textwrap.dedent(text).encode(encoding))
        return reading.read(path)[0]

    return read


def test_the_files_settings_are_the_registrys():
    assert {key: getattr(Model(), key) for key in EDITABLE} == settings.DEFAULTS | {"gate": None}
    assert set(settings.FOR_PIPELINES) == set(FOR_PIPELINES)


def test_a_value_is_read_as_the_type_that_its_key_takes(read):
    models = read(f"""
        models:
          no:
            settings: &shared
              default_language: no
              enabled: No
              batch_size: 1:8
              timeout_seconds: 1e2
              target_device: auto:gpu, cpu
              draft_device: cpu
              mean: [1, 2.5]
              plugin_config: {{NPU_TURBO: YES, NUM_STREAMS: 2, ENABLE_CPU_PINNING: false}}
            aliases: {{on: "7", default: {{7: 5}}}}
            versions:
              "7": {{path: 010, checksum: {SUM}, tags: {{v: 1.10, day: 2026-01-02, 1: 12e3}}}}
          1.10:
            settings: {{<<: *shared, enabled: true}}
        """)
    model, version = models["no"], models["no"].listed[7]
    assert {key: model.values[key] for key in model.settings} == {
        **{"default_language": "no", "enabled": False, "batch_size": "1:8", "timeout_seconds": 100},
        **{"target_device": "AUTO:GPU,CPU", "draft_device": "CPU", "mean": "[1, 2.5]"},
        "plugin_config": {"NPU_TURBO": "YES", "NUM_STREAMS": 2, "ENABLE_CPU_PINNING": False},
    }
    assert model.weights("on") == model.live == {7: 100}
    assert (version.path, version.checksum) == ("010", SUM)
    assert version.tags == {"v": "1.10", "day": "2026-01-02", "1": "12e3"}
    assert models["1.10"].values == model.values | {"enabled": True}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(read, encoding):
    text = "models:\n  m:\n    settings:\n      chat_template: |\n        é\n        b\n"
    assert read(text.replace("\n", "\r\n"), encoding) == read(text)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("settings:\n  enabeld: true", 4, "Did you mean 'enabled'"),
        ("settings:\n  nireq: 1\n  nireq: 2", 5, "on line 4 already"),
        ("settings:\n  nireq: 010", 4, "whole number"),
        ("settings:\n  nireq: 999", 4, "from 0 to 256"),
        ("settings:\n  timeout_seconds: .nan", 4, "Give a number"),
        ("settings:\n  draft_model: m", 4, "its own draft"),
        ("settings:\n  shape: [1, 2]", 4, "shape"),
        ("settings:\n  description: !!python/name:os.getcwd", 4, "tag"),
        ('settings:\n  description: "\\0"', 4, "NUL"),
        ('settings:\n  description: "\\UFFFFFFFF"', 4, "escape"),
        ("settings:\n  description: \x1b", 4, "control character"),
        ("settings:\n\tnireq: 1", 4, "not tabs"),
        ("settings: &s\n  shape: *s", 3, "refers to itself"),
        ("settings: " + "[" * 2000, 3, "too deeply"),
        ("gate:\n  test_set: g\n  min_accuracy: 90", 5, "min_accuracy"),
        ("gate:\n  min_accuracy: 0.9", 3, "'test_set' is missing"),
        ("aliases:\n  stable: 2\nversions:\n  1: {path: a}", 4, "version 2, which is not listed"),
        ("aliases:\n  Default: 1", 4, "mistaken for 'default'"),
        ("test_sets:\n  ../up: {path: a}", 4, "Name a test set"),
        ("versions:\n  v1: {path: a}", 4, "not a version's number"),
        ("versions:\n  - path: a", 3, "not a list"),
        ("versions:\n  1: {path: a, hub: a/b}", 4, "exactly one"),
        ("versions:\n  1:\n    url: http://127.0.0.1/m.onnx", 5, "needs a checksum"),
        ("versions:\n  1:\n    url: file:///m.onnx", 5, "https://"),
        ("versions:\n  1:\n    url: http://me:word@127.0.0.1/m.onnx", 5, "passwords"),
        (f"versions:\n  1:\n    hub: a/b\n    checksum: {SUM}", 6, "revision pins it"),
        ("versions:\n  1:\n    path: a\n    tags: {a=b: c}", 6, "'='"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_mistake_names_its_line(read, text, line, words):
    with pytest.raises(BadFile) as refusal:
        read("models:\n  m:\n" + textwrap.indent(text, "    "))
    ((found, message),) = refusal.value.found
    assert found == line and words in message


def test_all_mistakes_are_reported_together(read):
    with pytest.raises(BadFile, match=r"registry.yaml:2: .*\n.*registry.yaml:3: "):
        read("models:\n  a: {setings: {}}\n  b: {aliases: 3}\n")


@pytest.mark.parametrize(
    ("text", "words"),
    [("", "'models' is missing"), (BOMB, "too much"), ("#" * (tree.MAX_BYTES + 1), "4 MiB")],
    ids=["empty", "aliases", "large"],
)
def test_an_empty_or_a_huge_file_is_refused(read, text, words):
    with pytest.raises(Rejected, match=words):
        read(text)


TRAPS = ["no", "1.10", "1e5", "null", "~", "<<", "=", " a\n\n", "a \nb", "\x85", "\ufeff", "0o7"]


@given(st.sampled_from(TRAPS) | st.text(st.characters(codec="utf-8", min_codepoint=1)))
def test_any_text_is_read_as_it_was_written(tmp_path_factory, text):
    version = VersionEntry(path="a", notes=text, tags={text: text}, metrics={"m": 1e-07})
    values = {"chat_template": text, "plugin_config": {"A": text, "B": 1e-07, "C": 1e22}}
    models = {"m": ModelEntry(settings=values, versions={1: version})}
    (path := tmp_path_factory.getbasetemp() / "any.yaml").write_bytes(
        writing.to_yaml(models).encode()
    )
    assert typed.convert(tree.parse(path), RegistryFile, Mistakes(path)).models == models
