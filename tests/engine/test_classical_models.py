"""Default exports of scikit-learn, XGBoost and LightGBM, against their own predictions."""

import warnings

import numpy as np
import pytest

from inference.engine.datatypes import strings
from inference.engine.execution.runner import Runner
from tests.engine.test_reading import checked

pytestmark = pytest.mark.full

ROWS = np.random.default_rng(0).normal(size=(120, 4)).astype(np.float32)
CLASSES = (ROWS[:, 0] > 0).astype(int) + (ROWS[:, 1] > 0.5)
NAMES = np.array(["red", "white", "rosé"])[CLASSES]


def outputs(tmp_path, exported, *inputs):
    (path := tmp_path / "model.onnx").write_bytes(exported.SerializeToString())
    spec = checked(path)
    assert not spec.info.warning
    return spec.info, Runner(spec).run_alone(0, inputs)


def compare(info, results, model, data):
    labels, probabilities = results
    np.testing.assert_allclose(probabilities, model.predict_proba(data), atol=1e-4)
    given = [label.decode() if isinstance(label, bytes) else label for label in labels]
    assert given == model.predict(data).tolist()
    assert [*info.output_labels.values()] in ([], [tuple(map(str, model.classes_))])


def texts(values):
    return strings([value.encode() for value in values]).reshape(-1, 1)


@pytest.mark.parametrize(
    "estimator",
    [
        "linear_model.LogisticRegression",
        "ensemble.RandomForestClassifier",
        "ensemble.GradientBoostingClassifier",
        "naive_bayes.GaussianNB",
        "neighbors.KNeighborsClassifier",
        "neural_network.MLPClassifier",
    ],
)
def test_a_scikit_learn_pipeline(tmp_path, estimator):
    import pkgutil

    from skl2onnx import to_onnx
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = make_pipeline(StandardScaler(), pkgutil.resolve_name(f"sklearn.{estimator}")())
    np.random.seed(0)
    with warnings.catch_warnings(action="ignore"):  # So few rows do not converge.
        model.fit(ROWS, NAMES)
    info, results = outputs(tmp_path, to_onnx(model, ROWS[:1]), ROWS)
    compare(info, results, model, ROWS)
    assert info.output_labels
    assert info.batchable or "Forest" not in estimator


def test_unscaled_doubles_keep_their_precision(tmp_path):
    from skl2onnx import to_onnx
    from sklearn.cluster import KMeans
    from sklearn.naive_bayes import GaussianNB

    rows = ROWS.astype(np.float64) + 2000
    clusters = KMeans(3, random_state=0).fit(rows)
    _, (labels, _) = outputs(tmp_path, to_onnx(clusters, rows[:1]), rows)
    assert labels.tolist() == clusters.predict(rows).tolist()
    model = GaussianNB().fit(rows, NAMES)
    compare(*outputs(tmp_path, to_onnx(model, rows[:1]), rows), model, rows)


def test_a_table_with_a_column_of_strings(tmp_path):
    import pandas as pd
    from skl2onnx import to_onnx
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    table = pd.DataFrame({"acidity": ROWS[:, 0], "colour": pd.Series(NAMES, dtype=object)})
    columns = (StandardScaler(), ["acidity"]), (OneHotEncoder(handle_unknown="ignore"), ["colour"])
    model = make_pipeline(make_column_transformer(*columns), LogisticRegression())
    model.fit(table, CLASSES)
    compare(*outputs(tmp_path, to_onnx(model, table[:1]), ROWS[:, :1], texts(NAMES)), model, table)


def test_a_classifier_of_texts(tmp_path):
    from skl2onnx import to_onnx
    from skl2onnx.common.data_types import StringTensorType
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    notes = ["Dry and crisp", "Sweet like honey", "very DRY wine", "so sweet, so rich"]
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(notes, [0, 1, 0, 1])
    exported = to_onnx(model, initial_types=[("text", StringTensorType([None, 1]))])
    compare(*outputs(tmp_path, exported, texts(notes)), model, notes)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_boosted_trees(tmp_path, library):
    import lightgbm
    import onnxmltools
    import xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType

    model = (
        lightgbm.LGBMClassifier(verbose=-1) if library == "lightgbm" else xgboost.XGBClassifier()
    )
    model.set_params(n_estimators=10, n_jobs=1).fit(ROWS, CLASSES)
    convert = getattr(onnxmltools, f"convert_{library}")
    exported = convert(model, initial_types=[("x", FloatTensorType([None, 4]))])
    info, results = outputs(tmp_path, exported, ROWS)
    compare(info, results, model, ROWS)
    assert info.batchable
    assert [spec.shape_text for spec in info.signature.outputs] == ["[-1]", "[-1, 3]"]
