"""A variant's folder."""

from pathlib import Path

from msgspec.structs import replace

from inference.engine.check import check_model_files
from inference.engine.graph.reading import read_graph
from inference.jobs.optimization import variants
from tests import models, task_models


def test_an_onnx_detector_keeps_its_task_and_leaves_its_test_data_behind(tmp_path):
    (root := tmp_path / "original").mkdir()
    (graph,) = task_models.yolo(root, [[0.0] * 3] * 6).glob("*.onnx")
    (root / "input_0.pb").write_bytes(b"1")
    (root / "README.md").write_text("Notes")
    files = tuple(path.name for path in root.iterdir())
    source = replace(models.source(graph), root=str(root), files=files)

    variant = variants.Variant("the same", {graph: read_graph(source)})
    written = variants.write(variant, source, tmp_path / "variant")
    assert {Path(name).suffix for name in written.files} == {".md", ".xml", ".bin", ".json"}
    assert check_model_files(written, lambda step: None).task == "object-detection"
