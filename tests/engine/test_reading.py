import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from inference.engine.check import check_model_files
from inference.engine.datatypes import strings
from inference.engine.errors import LoadError
from inference.engine.execution.runner import Runner
from inference.engine.graph import cache, extensions
from inference.engine.runtime import core, ops, ov
from registry.contract.specs import Spec
from tests import models

X = np.float32([[1, 2, 3, 4]])


def checked(path, settings=None, **fields):
    source = replace(models.source(path, **settings or {}), **fields)
    info = check_model_files(source, report=lambda step: None)
    return Spec(name="model", version=1, source=source, info=info, job=1)


def in_place(path, tmp_path, **settings):
    return checked(path, settings, place=str(path.parent), cache_dir=str(tmp_path / "cache"))


def run(runner, x=X):
    return runner.run(0, [[x]], lambda index: True)[0][0]


@pytest.mark.parametrize("allow_cache", [False, True])
@pytest.mark.parametrize("kind", ["IR", "ONNX"])
def test_weights_in_a_users_folder_can_be_overwritten_and_cut(tmp_path, kind, allow_cache):
    if kind == "IR":
        # A lookup reads its table where it lies, whereas a product would repack it.
        table = np.arange(40_000, dtype=np.float32).reshape(-1, 4)
        x = models.parameter("x", [1], "INT32")
        path, weights = models.save(models.build([x], y=ops.gather(table, x, 0)), tmp_path)
        x, wanted = np.int32([9000]), table[9000:9001]
    else:
        path = models.linear_onnx(tmp_path / "own/model.onnx", external="weights")
        weights, x, wanted = path.with_name("weights"), X, X @ models.WEIGHTS + models.BIAS
    runner = Runner(in_place(path, tmp_path, allow_cache=allow_cache))
    with weights.open("r+b", buffering=0) as file:
        file.write(bytes(weights.stat().st_size))
        np.testing.assert_allclose(run(runner, x), wanted, rtol=1e-2)
        assert str(weights) not in Path("/proc/self/maps").read_text("utf-8")
        file.truncate(0)
        np.testing.assert_allclose(run(runner, x), wanted, rtol=1e-2)


@pytest.mark.parametrize("entry", ["xml", "onnx", "tflite", "pb", "pdmodel", "saved_model"])
def test_files_in_capitals_are_read_where_they_are(tmp_path, entry):
    own = tmp_path / "own"
    shutil.copytree(models.FIXTURES, own)
    onnx = models.linear_onnx(own / "model.onnx", external="WEIGHTS")
    ov.save_model(core().read_model(onnx), own / "model.xml")
    for file in [*own.glob("*.*"), *own.glob("paddle/*"), own / "saved_model/saved_model.pb"]:
        file.rename(file.with_name(file.name.upper()))
    before = sorted(own.rglob("*"))
    path = own / entry if entry == "saved_model" else next(own.rglob(f"*.{entry.upper()}"))
    wanted = X @ models.WEIGHTS + models.BIAS
    np.testing.assert_allclose(run(Runner(in_place(path, tmp_path))), wanted, rtol=1e-2)
    assert sorted(own.rglob("*")) == before


def test_files_that_no_longer_match_their_check_are_not_served(tmp_path):
    path = models.save(models.positions(), tmp_path)[0]
    spec = in_place(path, tmp_path)
    runner = Runner(spec)
    ov.save_model(models.sum_and_difference(), path)
    with pytest.raises(LoadError, match="have changed since they were checked"):
        Runner(spec)
    (failure,) = runner.run(0, [[np.ones((1, 17), "f")]], lambda index: True)
    assert "have changed since they were checked" in str(failure)


def test_the_compile_cache_can_be_switched_off_or_kept(tmp_path):
    path = models.save(models.adder(1), tmp_path)[0]
    spec = checked(path, {"allow_cache": False})
    assert not Runner(spec).from_cache
    assert not Path(spec.source.cache_dir).exists()

    spec = checked(path, keep_cache=True)
    cache.clear(spec.source)
    assert Runner(spec).from_cache


def test_each_setting_that_changes_the_graph_has_its_own_cache_entry(tmp_path):
    path = tmp_path / "model.xml"
    changes = [{}, {"mean": "2"}, {"scale": "2"}, {"color_format": "BGR:RGB"}]
    changes += [{"precision": "uint8:fp32"}, {"low_latency_transformation": True}]
    sources = [models.source(path, **change) for change in changes]
    entries = set()
    for source in [*sources, replace(sources[0], extension="ops.so")]:
        with cache.entry(source, "CPU") as entry:
            entries.add(entry)
    assert len(entries) == 7


def lower_caser(folder):
    """Its operation is one of OpenVINO's tokenizers, and none of its own."""
    factory = ov.utils.node_factory.NodeFactory()
    extensions.core_for(models.source(folder), tokenizers=True)  # The library must outlive nodes.
    factory.add_extension(extensions._tokenizers())
    x = models.parameter("x", [-1], "BYTES")
    parts = ov.opset15.string_tensor_unpack(x).outputs()
    folded = factory.create("CaseFold", parts, {"encoding": "utf-8"})
    return models.save(
        models.build([x], y=ov.opset15.string_tensor_pack(*folded.outputs())), folder
    )


PLAIN_CORE_LACKS_THEM = """
import sys, pytest
from inference.engine.execution.runner import Runner
from inference.engine.runtime import core
from tests import models

Runner(models.unchecked(sys.argv[1]))
with pytest.raises(RuntimeError, match="CaseFold"):
    core().read_model(sys.argv[1])
"""


def test_tokenizer_operations_load_and_other_models_go_without_them(tmp_path):
    path = lower_caser(tmp_path)[0]
    assert run(Runner(checked(path)), strings([b"WiNe"])).tolist() == [b"wine"]
    # In a new process, since importing openvino_tokenizers here would extend the core.
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", PLAIN_CORE_LACKS_THEM, path], cwd=root, check=True)


def test_an_extension_is_added_once_and_a_bad_one_is_explained(tmp_path):
    path = lower_caser(tmp_path)[0]
    source = checked(path, extension=extensions._tokenizers()).source
    assert extensions.core_for(source) is extensions.core_for(source)
    assert extensions.core_for(source).read_model(path)
    with pytest.raises(LoadError, match=r"'missing\.so' could not be loaded.*--cpu_extension"):
        checked(path, extension="missing.so")
