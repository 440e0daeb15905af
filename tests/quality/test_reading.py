"""Test sets as people really save them."""

import io
import zipfile

import numpy as np
import pytest

from inference.quality.asking import _decode
from registry.contract.examples import Body, Row
from registry.contract.shapes import ANY, Dimension
from registry.contract.specs import ModelInfo, Signature, TensorSpec
from registry.errors import Rejected
from registry.importers import Incoming
from registry.test_sets.reading import read_examples
from registry.test_sets.requests import to_request
from tests.quality.files import photos

CLEAN = 'text,acid,label\n"Rosé, dry",1.5,good\nSour,1200,bad\n'
SEMICOLONS = "text;acid;label\r\nRosé, dry;1,5;good\r\nSour;1.200;bad\r\n"
TABS = "text\tacid\tlabel\r\nRosé, dry\t1,5\tgood\r\nSour\t1200\tbad\r\n"
TWO = (ANY, Dimension(2, 2))


@pytest.fixture
def read(tmp_path):
    def read(content, name="set.csv"):
        (path := tmp_path / "upload").write_bytes(
            content.encode() if type(content) is str else content
        )
        return list(read_examples([Incoming(name, path)]))

    return read


def npz(*unnamed, **arrays):
    np.savez(file := io.BytesIO(), *unnamed, **arrays)
    return file.getvalue()


def taking(*inputs):
    return ModelInfo(signature=Signature(tuple(TensorSpec(*each) for each in inputs), ()))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace("\n", ",,\n") + ",,,,\n\n",
        "Wines, tasted in May\n\n" + CLEAN,
        "Wines,,\n" + CLEAN,
        ',text,acid,Label \n0,"Rosé, dry",1.5,good\n1,Sour,1200, bad\n',
        '"text","acid","label"\n"Rosé, dry","1,5","good"\n"Sour","1200","bad"\n',
        SEMICOLONS,
        "sep=;\r\n" + SEMICOLONS,
        "Wines;;\r\n" + SEMICOLONS,
        TABS.encode("utf-16"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, saved):
    def meaning(examples):
        return [(each.input.cells["text"], each.input.numbers, each.expected) for each in examples]

    expected = [("Rosé, dry", {"acid": 1.5}, "good"), ("Sour", {"acid": 1200}, "bad")]
    assert meaning(read(saved, "SET.CSV")) == meaning(read(CLEAN)) == expected


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", CLEAN.encode("cp1252"), "a.csv: Row 2 is not UTF-8"),
        ("a.csv", "text,label\nDry, red,good\n", "Row 2 has 3 cells"),
        ("a.csv", 'text,label\nfine,1\n"open,1\n', "Row 3 cannot be read"),
        ("a.csv", 'a,label\n"1,200",1\n', "Row 2 has 1,200, whose comma"),
        ("a.csv", "5.1,3.5\n4.9,3.0\n", "Add a first row"),
        ("a.csv", "5,1;3,5\n4,9;3,0\n", "Add a first row"),
        ("a.csv", "a,a,label\n1,2,3\n", "two columns alike"),
        ("a.csv", "", "empty"),
        ("a.csv", "a,label\n" + "1,1\n" * 10_001, "at most 10,000"),
        ("a.jsonl", '{"request": {}}\n\n{"request": ', "Row 3 is not valid JSON"),
        ("a.jsonl", '{"texts": ["a"]}', "Row 1 is not of the form"),
        ("a.jsonl", '{"request": {}, "label": 1}', "Name the answer 'expected'"),
        ("a.npz", npz(x=np.array([{}])), "pickle is never opened"),
        ("a.npz", npz(x=np.zeros(3), y=np.zeros(2)), "one row for each example"),
        ("a.npz", npz(x=np.zeros(3))[:-30], "damaged"),
        ("a.pkl", b"\x80\x04.", "pickle is never opened"),
        ("a.xlsx", b"PK", "Save the sheet as"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_cannot_be_read_is_named(read, name, content, words):
    with pytest.raises(Rejected, match=words):
        read(content, name)


@pytest.mark.parametrize("title", ["", "Exported in May\n"])
def test_one_column_of_texts_is_never_split(read, title):
    texts = ["hello, world", "good, fine", "bad; awful", "1,200"]
    assert [each.input.cells["text"] for each in read(title + "\n".join(["text", *texts]))] == texts


def test_json_lines_from_windows(read):
    text = (
        '{"request": {"model": "m", "texts": ["a\u2028b"]}, "expected": 1}\r\n\r\n{"request": {}}'
    )
    for encoding in ("utf-8-sig", "utf-16"):
        first, second = read(text.encode(encoding), "a.jsonl")
        assert (first.input, first.expected) == (Body({"texts": ["a\u2028b"]}), 1)
        assert (second.place, second.expected) == ("Row 3", None)


def test_a_photos_label_is_its_folder(read, tmp_path):
    path = photos(tmp_path / "a.zip", "red", "blue", wrapper="a/val\\")
    with zipfile.ZipFile(path, "a") as archive:
        for name in ("__MACOSX/a/val/red/._0.png", "a/val/red/Thumbs.db", "a/README.txt"):
            archive.writestr(name, "")
    found = read(path.read_bytes(), "a.zip")
    assert [(each.place, each.expected) for each in found] == [
        ("blue/1.png", "blue"),
        ("red/0.png", "red"),
    ]
    (alone,) = read(photos(tmp_path / "b.zip", "red").read_bytes(), "b.zip")
    assert alone.expected is None


def test_arrays_and_features_take_the_models_names_types_and_shapes(read):
    rows = np.float64([[1, 2], [3, 4]])
    for content, name in [
        (npz(X=rows, y=[0, 1]), "a.npz"),
        (npz(rows, [0, 1]), "a.npz"),
        ("id,a,b,target\n7,1,2,0\n8,3,4,1", "a.csv"),
    ]:
        example = read(content, name)[1]
        info = taking(("in", "FP32", TWO))
        tensor = _decode(to_request(example.input, info), info.signature)[0]["in"]
        assert (tensor.dtype, tensor.tolist(), example.expected) == ("float32", [[3, 4]], 1)

    row, column = Row({"Acid": "1", "colour": "red"}, {"Acid": 1}), (ANY, Dimension(1, 1))
    by_column = to_request(row, taking(("colour", "BYTES", column), ("acid", "FP32", column)))
    assert [each["data"] for each in by_column.fields["inputs"]] == [["red"], [1]]
    with pytest.raises(Rejected, match="'colour' holds no number"):
        to_request(row, taking(("in", "FP32", TWO)))
