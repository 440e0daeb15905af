"""How two answers compare, and an answer with what was expected."""

import numpy as np
import pytest

from inference.jobs.evaluation.running import _names_a_class
from inference.quality.answers.classes import Classes, Order
from inference.quality.answers.numbers import Values, Vectors, of_tensors
from inference.quality.answers.regions import Region, Regions
from inference.quality.answers.texts import Generated, Transcript
from registry.contract.gates import Figures, Gate, Result
from registry.contract.specs import ModelInfo, Signature


def tensors(labels=(), expects_class=False, **outputs):
    info = ModelInfo(signature=Signature((), ()), labels=labels)
    arrays = {name: np.array(values) for name, values in outputs.items()}
    return of_tensors(arrays, info, expects_class=expects_class)


def boxes(*found):
    return Regions([[Region(label, ((left, left + 10), (0, 10))) for label, left in found]])


@pytest.mark.parametrize(
    ("old", "new", "score", "near_tie"),
    [
        (tensors(logits=[[1.0, 5]]), tensors(logits=[[0.0, 9]]), 1, False),
        (tensors(logits=[[1.0, 5], [2, 0]]), tensors(logits=[[5.0, 1], [2, 0]]), 0.5, False),
        (tensors(y=[[0.49, 0.51]]), tensors(y=[[0.51, 0.49]]), 1, True),
        (tensors(y=[[0.49, 0.51]]), tensors(y=[[0.9, 0.1]]), 0, False),
        (tensors(("a", "b"), y=[[1.0, 5]]), tensors(("b", "a"), y=[[1.0, 5]]), 0, False),
        (tensors(y=[[100.0, 5]]), tensors(y=[[100.0, 5.9]]), 1, False),
        (tensors(y=[[1.0, 5]]), tensors(y=[[2.0, 6]]), 0, False),
        (tensors(logits=[[1.0, 5]]), tensors(logits=[[np.nan] * 2]), 0, False),
        (
            tensors(logits=[[1.0, 5]], box=[[1.0, 2]]),
            tensors(logits=[[1.0, 5]], box=[[9.0, 2]]),
            0,
            False,
        ),
        (tensors(y=[1000]), tensors(y=[1001]), 0, False),
        (tensors(label=[2], scores=[[1.0, 9]]), tensors(label=[2], scores=[[3.0, 7]]), 1, False),
        (Vectors(np.float64([[1, 0]])), Vectors(np.float64([[3, 4]])), 0.6, False),
        (Order({0: 0.9, 1: 0.5, 2: 0.1}), Order({1: 0.9, 0: 0.5, 2: 0.1}), 2 / 3, False),
        (Order({0: 0.501, 1: 0.5}), Order({1: 0.501, 0: 0.5}), 1, True),
        (boxes(("cat", 0), ("dog", 50)), boxes(("cat", 2), ("dog", 56)), 0.5, False),
        (boxes(("cat", 0)), boxes(("dog", 0)), 0, False),
        (boxes(), boxes(), 1, False),
        (Transcript("A dry white wine."), Transcript("a dry, wine please"), 0.5, False),
        (Transcript("红酒很好"), Transcript("白酒很好"), 0.75, False),
        (Generated("abcd", [1, 2, 3, 4]), Generated("abxd", [1, 2, 9, 4]), 0.5, False),
    ],
)
def test_agreement(old, new, score, near_tie):
    assert new.compare(old) == (pytest.approx(score), near_tie)
    assert old.compare(old) == (1, False)


@pytest.mark.parametrize(
    ("answer", "right", "wrong"),
    [
        (
            Classes([{"tabby, tabby cat": 0.9}]),
            ["Tabby_Cat", 1, "1", 1.0, [1], [0, 1]],
            ["dog", 0, 7],
        ),
        (tensors(expects_class=True, y=[[1.0, 2, 9]]), [2], [1, "a"]),
        (
            Values({"y": np.float32([[1, 2]])}),
            [[1, 2], [[1.0, 2.01]], {"y": [1, 2]}],
            [[1, 3], "a"],
        ),
        (Values({"y": np.float32([[0.8]])}), [1, 0.8], [0, 0.7]),
        (Generated("It is Paris.", []), ["paris", "is Paris"], ["Rome", "par"]),
        (Order({2: 0.9, 0: 0.1}), [2, [2, 0]], [0]),
        (boxes(("cat", 0)), ["Cat", ["cat"]], ["dog", []]),
    ],
)
def test_accuracy(answer, right, wrong):
    labels = ("dog", "tabby, tabby cat")
    scores = [answer.accuracy(expected, labels) for expected in (*right, *wrong)]
    assert scores == [1] * len(right) + [0] * len(wrong)


@pytest.mark.parametrize(
    ("limit", "objection"),
    [
        ({"min_accuracy": 0.89}, ""),
        ({"min_accuracy": 0.9}, "Its accuracy is 89.0%, below 90.0%."),
        ({"max_accuracy_drop": 0.01}, ""),
        ({"max_accuracy_drop": 0}, "a drop of over 0.0%"),
        ({"min_agreement": 0.95}, ""),
        ({"min_agreement": 0.96}, "agrees with the live version on 95.0%"),
    ],
)
def test_a_gates_limits_include_their_ends(limit, objection):
    own, live = Figures(accuracy=0.89), Figures(accuracy=0.9)
    found = Gate("a", **limit).objections(
        Result(examples=100, own=own, baseline=live, agreement=0.95)
    )
    assert objection in found[0] if objection else found == []


def test_labels_that_are_not_the_models_let_nothing_through():
    result = Result(examples=9, own=Figures(accuracy=0), baseline=Figures(accuracy=0))
    assert "no example right" in Gate("a", max_accuracy_drop=0.1).objections(result)[0]


def test_a_class_is_recognized_as_pandas_and_keras_save_it():
    assert all(map(_names_a_class, [1, "a", 1.0, [1], [0.0, 1.0, 0.0]]))
    assert not any(map(_names_a_class, [None, 1.5, [], [1, 1], [1, 2], {"y": 1}]))
