"""The output parameter `classification`."""

import numpy as np
import pytest
from msgspec.structs import replace

from inference.engine.datatypes import DTYPES, FLOATS, INTEGERS
from inference.engine.errors import BadRequest, TooLarge
from inference.protocols.kserve.classification import MAX_RESULTS, class_count, classify
from registry.contract.classifier_metadata import ClassifierMetadata
from registry.contract.shapes import parse_shape
from registry.contract.specs import ModelInfo, Signature, Spec, TensorSpec
from tests import models


def signature(shape="(-1)", datatype="FP32"):
    return Signature((), (TensorSpec("y", datatype, parse_shape(shape)),))


def top(values, count, shape="(-1)", **info):
    found = ModelInfo(signature=signature(shape), **info)
    spec = Spec(name="m", version=1, source=models.source("m"), info=found, job=1)
    return classify(spec, {"y": np.asarray(values)}, {"y": count})["y"]


@pytest.mark.parametrize("datatype", sorted(INTEGERS))
def test_integers_are_ordered_exactly_over_their_whole_range(datatype):
    limits = np.iinfo(DTYPES[datatype])
    values = [limits.min, limits.max - 1, limits.max, 1]
    expected = [b"%d:%d" % (values[place], place) for place in (2, 1, 3, 0)]
    assert top(np.array(values, DTYPES[datatype]), 9).tolist() == expected


@pytest.mark.parametrize("datatype", sorted(FLOATS))
def test_ties_keep_their_order_and_nan_comes_last(datatype):
    values = np.array([np.nan, 0.5, -np.inf, 0.5], DTYPES[datatype])
    assert top(values, 4).tolist() == [b"0.500000:1", b"0.500000:3", b"-inf:2", b"nan:0"]


@pytest.mark.parametrize(
    ("declared", "given", "returned"),
    [
        ("(-1,5)", (1, 5), (1, 2)),
        ("(1,5)", (1, 5), (2,)),
        ("(3,5,1,1)", (3, 5, 1, 1), (3, 2)),
        ("(-1,5)", (0, 5), (0, 2)),
        ("(-1,-1)", (3, 0), (3, 0)),
        ("(-1)", (), (1,)),
    ],
)
def test_each_row_of_a_batch_has_its_own_classes(declared, given, returned):
    assert top(np.zeros(given), 2, declared).shape == returned


def test_labels_go_only_with_an_output_that_they_fit():
    metadata = ClassifierMetadata(takes="texts", labels=("no", "yes"), inputs=(), output="y")
    assert top([1, 2], 1, classifier=metadata).tolist() == [b"2:1:yes"]
    assert top([1, 2], 1, classifier=replace(metadata, output="other")).tolist() == [b"2:1"]
    assert top([1, 2, 0], 1, labels=("no", "yes")).tolist() == [b"2:1"]


def test_a_stateful_model_has_its_labels_too(tmp_path):
    graph = models.save(models.accumulator(), tmp_path)[0]
    graph.with_name("labels.txt").write_text("silence\nspeech\n")
    assert models.inspect(graph, stateful=True).labels == ("silence", "speech")


@pytest.mark.parametrize("given", [-1, True, 1.5, "2", None])
def test_the_count_is_a_whole_number(given):
    with pytest.raises(BadRequest, match="how many classes"):
        class_count("y", given, signature())


@pytest.mark.parametrize("datatype", ["BOOL", "BYTES"])
def test_only_numbers_have_classes(datatype):
    with pytest.raises(BadRequest, match=f"is {datatype}, but classification needs numbers"):
        class_count("y", 1, signature(datatype=datatype))


def test_a_reply_holds_only_so_many_classes():
    with pytest.raises(TooLarge, match="Ask for fewer"):
        top(np.zeros(MAX_RESULTS + 1, np.uint8), 2**40)
