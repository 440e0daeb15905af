"""The table of kinds, and versions that hold several graphs."""

import subprocess
import sys
from pathlib import PurePosixPath

import pytest
from msgspec.structs import replace

from inference.engine.errors import LoadError
from inference.engine.kind import Host, kind_of
from inference.engine.side_files import graph_source
from registry.contract import kinds
from tests import models
from tests.kinds import toy


def test_the_table_is_read_without_openvino_or_numpy():
    """The command line reads it too, and has to start quickly."""
    code = (
        "import sys, vinoteca; from registry.contract import kinds\n"
        "print(bool(kinds.table), {'openvino', 'numpy', 'django'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True set()\n"


@pytest.mark.parametrize(
    ("files", "entry"),
    [
        ("second.xml first.xml", "first.xml"),
        ("onnx/First.ONNX onnx/second.onnx onnx/spare.onnx", "onnx/First.ONNX"),
        ("first.xml third.xml", None),
        ("first.xml second.onnx", None),
        ("a/first.xml b/second.xml", None),
        ("first.xml First.xml second.xml", None),
    ],
)
def test_several_graphs_are_one_model_only_if_a_kind_names_them(files, entry, monkeypatch):
    monkeypatch.setattr(kinds, "table", [toy.KIND, *kinds.table])
    found = kinds.entry_among(map(PurePosixPath, files.split()))
    assert (found and str(found)) == entry


def test_a_missing_graph_is_named(tmp_path):
    with pytest.raises(LoadError, match=r"'second\.xml' is missing"):
        graph_source(models.source(tmp_path / "first.xml"), "second")


def test_a_version_of_an_unknown_kind_is_not_served_as_another(tmp_path):
    spec = models.unchecked(models.save(models.adder(1), tmp_path)[0])
    spec = replace(spec, info=replace(spec.info, kind="hologram"))
    with pytest.raises(LoadError, match="cannot serve models of kind hologram"):
        kind_of(spec).load(spec, Host())
