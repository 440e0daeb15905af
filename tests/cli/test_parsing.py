import codecs

import click
import pytest

from registry.errors import Rejected
from vinoteca.cli import output
from vinoteca.cli.client import model_route
from vinoteca.cli.models.releasing import with_canary
from vinoteca.cli.models.settings import DEFAULTS, parse_settings
from vinoteca.cli.running.inputs import read_inputs

GATE = {"test_set": "golden", "min_accuracy": 0.9}


@pytest.mark.parametrize(
    ("pairs", "changes"),
    [
        (["Max-Batch-Size=8"], {"max_batch_size": "8"}),
        (["description=[a]=b"], {"description": "[a]=b"}),
        (["chat_template={{ x }}"], {"chat_template": "{{ x }}"}),
        (["shape=(1,4)"], {"shape": "(1,4)"}),
        (["shape.x.1=(1,4)"], {"shape": {"x.1": "(1,4)"}}),
        (['model_version_policy={"all": {}}'], {"model_version_policy": {"all": {}}}),
        (["gate.min_accuracy=0.5"], {"gate": GATE | {"min_accuracy": 0.5}}),
        (["gate.test_set=2024", "gate.min_accuracy="], {"gate": {"test_set": "2024"}}),
        (["gate=", "enabled="], {"gate": None, "enabled": True}),
    ],
)
def test_settings_as_people_type_them(pairs, changes):
    assert parse_settings(tuple(pairs), DEFAULTS | {"gate": GATE}) == changes


@pytest.mark.parametrize(
    ("pair", "words"),
    [
        ("enabled", "is not KEY=VALUE"),
        ("max_batchsize=2", "Did you mean max_batch_size?"),
        ("status=serving", "There is no setting 'status'"),
        ("gate={test_set:golden}", "single quotes"),
        ("enabled.x=1", "has no parts"),
    ],
)
def test_a_mistyped_setting_is_named(pair, words):
    with pytest.raises(click.UsageError) as raised:
        parse_settings((pair,), DEFAULTS)
    assert words in raised.value.message


@pytest.mark.parametrize(
    ("live", "percent", "weights"),
    [
        ({"1": 100}, 10.0, {"1": 90, "3": 10}),
        ({"1": 90, "3": 10}, 25.0, {"1": 75, "3": 25}),
        ({"1": 100}, 0.5, {"1": 9950, "3": 50}),
        ({"1": 3, "2": 1}, 20.0, {"1": 6000, "2": 2000, "3": 2000}),
    ],
)
def test_a_canary_takes_its_share_from_all_the_others(live, percent, weights):
    assert with_canary(live, 3, percent) == weights


@pytest.mark.parametrize("name", ["..", "a/versions/1", "a?b", ""])
def test_a_name_cannot_lead_to_another_route(name):
    with pytest.raises(Rejected):
        model_route(name)


@pytest.mark.parametrize(
    "content",
    [
        "é a\nb\n".encode(),
        codecs.BOM_UTF8 + "é a\r\nb\r\n".encode(),
        "é a\r\nb".encode("utf-16"),
        "é a\nb".encode("cp1252"),
    ],
)
def test_a_text_file_reads_the_same_however_it_was_saved(tmp_path, content):
    (file := tmp_path / "Notes.TXT").write_bytes(content)
    assert read_inputs(["Sum", "up:", str(file)]).text == "Sum up:\n\né a\nb"


def test_a_missing_photo_is_not_sent_as_a_text():
    with pytest.raises(click.UsageError, match="There is no file"):
        read_inputs(["cat.JPG"])
    assert read_inputs([long := "A long text. " * 1000]).text == long


def test_no_text_controls_the_terminal():
    assert output.plain("é\x1b]0;x\x07\r\u202e\n\t") == "é\\x1b]0;x\\x07\\r\\u202e\n\t"
