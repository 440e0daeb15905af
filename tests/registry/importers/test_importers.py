import gzip
import io
import stat
import tarfile
import tempfile
import zipfile
import zlib
from pathlib import Path

import pytest

from registry.errors import Rejected
from registry.importers import Incoming, Limits, build_package
from tests import models

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"
ESTIMATOR = b"\x80\x04\x8c\x0csklearn.tree\x8c\x16DecisionTreeClassifier\x93."


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files, mode="w:gz", links=()):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, kind, target in links:
            link = tarfile.TarInfo(name)
            link.type, link.linkname = kind, target
            archive.addfile(link)
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def under(prefix, files):
    return {prefix + name: content for name, content in files.items()}


@pytest.fixture
def ir(tmp_path):
    return {path.name: path.read_bytes() for path in models.save(models.adder(1), tmp_path)}


@pytest.fixture
def package(tmp_path):
    def build(files, **limits):
        scratch = Path(tempfile.mkdtemp(dir=tmp_path))
        incoming = []
        for index, (name, content) in enumerate(files.items()):
            (scratch / str(index)).write_bytes(content)
            incoming.append(Incoming(name, scratch / str(index)))
        return build_package(incoming, scratch, Limits(**{"max_bytes": 1 << 20, **limits}))

    return build


CLUTTER = {"__MACOSX/m/._model.xml": b"\0", "m/.DS_Store": b"\0", "m/._model.bin": b"\0"}
PACKINGS = {
    "zip": lambda ir: {"m.zip": zipped(ir)},
    "folders": lambda ir: {"m.zip": zipped(under("export/v3/1/", ir))},
    "macos": lambda ir: {"m.zip": zipped(under("m/", ir) | CLUTTER)},
    "windows": lambda ir: {"M.ZIP": zipped({"m\\": b"", "m\\Thumbs.db": b"1"} | under("m\\", ir))},
    "tar-of-dot": lambda ir: {"m.tar": tarred(under("./", ir), "w")},
    "tgz": lambda ir: {"m.tgz": tarred(ir)},
    "bzip2": lambda ir: {"m.tar.bz2": tarred(ir, "w:bz2")},
    "xz": lambda ir: {"m.tar.xz": tarred(ir, "w:xz")},
    "gunzipped-by-browser": lambda ir: {"m.tar.gz": tarred(ir, "w")},
    "ci-artifact": lambda ir: {"artifact.zip": zipped({"dist/m.tar.gz": tarred(ir)})},
    "under-dot-cache": lambda ir: {"m.tgz": tarred(under(".cache/huggingface/m/", ir))},
    "hub-download": lambda ir: ir | {".cache/huggingface/download/model.bin.metadata": b"1"},
    "with-secrets": lambda ir: ir | {".env": b"TOKEN=1"},
    "no-extension": lambda ir: {"download": zipped(ir)},
    "browser-duplicate": lambda ir: {"m.tar (1).gz": tarred(ir)},
    "appended-to": lambda ir: {"m.tar": tarred({"./model.bin": b"old"} | ir, "w")},
    "listed-twice": lambda ir: {
        "m.tar": tarred(ir, "w", links=[("model.bin", tarfile.LNKTYPE, "model.bin")])
    },
    "git-clone": lambda ir: {"m.zip": zipped(ir | {".git/objects/old.onnx": b"1"})},
    "capitals": lambda ir: {"model.XML": ir["model.xml"], "MODEL.BIN": ir["model.bin"]},
    "renamed-weights": lambda ir: {"model.xml": ir["model.xml"], "model (1).bin": ir["model.bin"]},
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_any_packing_gives_the_same_version(package, ir, packing):
    packed, loose = package(PACKINGS[packing](ir)), package(ir)
    assert (packed.entry, packed.format) == ("model.xml", "OpenVINO IR")
    assert packed.checksum == loose.checksum
    assert {path.name: path.read_bytes() for path in packed.root.iterdir()} == ir


def test_a_graph_saved_on_windows_is_still_a_graph(package, ir):
    saved = b"\xef\xbb\xbf" + ir["model.xml"].replace(b"\n", b"\r\n")
    result = package(ir | {"model.xml": saved})
    assert models.inspect(result.root / result.entry).signature.inputs[0].name == "x"


def test_other_files_are_kept_beside_the_model(package, ir):
    extras = {"config.json": b"{}", "labels.xml": b"<labels/>", "pytorch_model.bin": POINTER}
    result = package({"m.zip": zipped(under("repo/", under("openvino/", ir) | extras))})
    assert result.entry == "openvino/model.xml"
    assert set(result.files) == {"openvino/model.xml", "openvino/model.bin", *extras}


def test_archives_and_weights_beside_a_model_are_not_more_models(package, tmp_path):
    graph = models.linear_onnx(tmp_path / "m.onnx", external="weights.pb").read_bytes()
    files = {"m.onnx": graph, "weights.pb": b"1", "samples.zip": POINTER}
    files["backup.tgz"] = tarred({"m.onnx": graph})
    assert set(package(files).files) == set(files)


def test_a_graph_without_weights_needs_no_bin(package, tmp_path):
    graph = models.save(models.echo(), tmp_path)[0]
    assert package({"echo.xml": graph.read_bytes()}).entry == "echo.xml"


def test_links_inside_an_archive_become_files(package, ir):
    links = [("m/snapshot/model.bin", tarfile.SYMTYPE, "../blobs/abc")]
    files = {"m/snapshot/model.xml": ir["model.xml"], "m/blobs/abc": ir["model.bin"]}
    weights = package({"m.tgz": tarred(files, links=links)}).root / "snapshot/model.bin"
    assert not weights.is_symlink()
    assert weights.read_bytes() == ir["model.bin"]


def test_the_checksum_follows_the_contents(package, ir):
    assert package(ir).checksum != package(ir | {"model.bin": b"\1\2\3\4"}).checksum


def flip_a_late_byte(content):
    return content[:-6] + bytes([content[-6] ^ 1]) + content[-5:]


MISTAKES = {
    "no-bin": (lambda ir: {"model.xml": ir["model.xml"]}, "'model.bin', which is missing"),
    "another-bin": (
        lambda ir: {"model.xml": ir["model.xml"], "other.bin": bytes(99)},
        "'model.bin', which is missing",
    ),
    "no-xml": (lambda ir: {"model.bin": ir["model.bin"]}, "together with 'model.xml'"),
    "short-bin": (lambda ir: ir | {"model.bin": b"\0"}, "is cut off: it has 1 bytes.* needs 4"),
    "short-xml": (lambda ir: ir | {"model.xml": ir["model.xml"][:200]}, "is cut off or damaged"),
    "short-zip": (lambda ir: {"m.zip": zipped(ir)[:-40]}, "'m.zip' is cut off or damaged"),
    "short-tgz": (lambda ir: {"m.tgz": tarred(ir)[:-40]}, "'m.tgz' is cut off or damaged"),
    "short-tar": (lambda ir: {"m.tar": tarred(ir, "w")[:700]}, "'m.tar' is cut off or damaged"),
    "bad-checksum": (lambda ir: {"m.tgz": flip_a_late_byte(tarred(ir))}, "cut off or damaged"),
    "not-a-zip": (lambda ir: {"m.zip": b"<html>Sign in</html>"}, "is not a zip or tar"),
    "empty-file": (lambda ir: {"model.onnx": b""}, "'model.onnx' is empty"),
    "empty-zip": (lambda ir: {"m.zip": zipped({})}, "holds no files"),
    "lfs-bin": (lambda ir: ir | {"model.bin": POINTER}, "'model.bin' is a Git LFS.*git lfs pull"),
    "lfs-xml": (lambda ir: {"model.xml": POINTER, "model.bin": POINTER}, "git lfs pull"),
    "lfs-onnx": (lambda ir: {"model.onnx": POINTER.replace(b"\n", b"\r\n")}, "git lfs pull"),
    "lfs-data": (lambda ir: {"m.onnx": b"location: w.bin", "w.bin": POINTER}, "git lfs pull"),
    "lfs-zip": (lambda ir: {"m.zip": POINTER}, "git lfs pull"),
    "pt": (lambda ir: {"best.PT": zipped({"best/data.pkl": b"1"})}, "PyTorch.*convert_model"),
    "torch-as-bin": (lambda ir: {"model.bin": zipped({"model/data.pkl": b"1"})}, "PyTorch"),
    "legacy-torch": (lambda ir: {"ck.pth.tar": b"\x80\x02"}, "'ck.pth.tar' is a PyTorch"),
    "empty-xml": (lambda ir: ir | {"model.xml": b""}, "'model.xml' is empty"),
    "hub-folder": (lambda ir: {"pytorch_model.bin": b"1", "config.json": b"{}"}, "PyTorch"),
    "safetensors": (lambda ir: {"model.safetensors": b"1"}, "PyTorch"),
    "h5": (lambda ir: {"m.H5": b"1", "labels.pkl": b"1"}, r"(?s)Keras model.*load_model\('m.H5'"),
    "keras": (lambda ir: {"m.keras": zipped({"model.weights.h5": b"1"})}, "^'m.keras' is a Keras"),
    "keras-weights": (lambda ir: {"m.weights.h5": b"1"}, r"load_weights\('m.weights.h5'\)"),
    "torchscript": (
        lambda ir: {"m.pt": zipped({"m/data/0": b"1", "m/data.pkl": b"", "m/constants.pkl": b""})},
        "^'m.pt' is a TorchScript model",
    ),
    "pt2": (
        lambda ir: {
            "m.zip": zipped({"m/data/sample_inputs/model.pt": b"", "m/archive_format": b""})
        },
        "^'m.zip' is a program from torch.export",
    ),
    "torch-as-pkl": (lambda ir: {"m.pkl": zipped({"m/data.pkl": b"1"})}, "PyTorch checkpoint"),
    "sklearn": (
        lambda ir: {"m.pkl": ESTIMATOR},
        "^'m.pkl' is a pickled scikit-learn(?s:.*)skl2onnx.to_onnx",
    ),
    "joblib": (lambda ir: {"m.joblib": zlib.compress(ESTIMATOR)}, "is a pickled scikit-learn"),
    "joblib-gzip": (lambda ir: {"m.pkl.gz": gzip.compress(ESTIMATOR)}, "is a pickled scikit-learn"),
    "other-pickle": (lambda ir: {"{m}.pkl": b"\x80\x04N."}, "^'{m}.pkl' is a Python pickle"),
    "other-zip": (lambda ir: {"m.mar": zipped({"w.pth": b"1"})}, "^'m.mar' was unpacked. 'w.pth'"),
    "paddle-3": (lambda ir: {"m.json": b"{}", "m.pdiparams": b"1"}, ".pdmodel graph is missing"),
    "two": (
        lambda ir: {"m.zip": zipped(under("FP16/", ir) | under("FP32/", ir))},
        "2 models: 'FP16/model.xml', 'FP32/model.xml'.*each of them by itself",
    ),
    "twice": (lambda ir: {"a.zip": zipped(ir), "b.zip": zipped(ir)}, "'model.xml' twice"),
    "long-name": (lambda ir: {"m.zip": zipped({"x" * 300: b"1"})}, "too long"),
    "nothing": (lambda ir: {"notes.txt": b"1"}, "No model was found among 'notes.txt'"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_told_what_to_do(package, ir, mistake):
    files, message = MISTAKES[mistake]
    with pytest.raises(Rejected, match=message):
        package(files(ir))


@pytest.mark.parametrize("pack", [zipped, tarred])
@pytest.mark.parametrize("name", ["../../out", "a/../../../out", "..\\..\\out", "{root}/out"])
def test_an_archive_writes_nothing_outside_its_folder(package, ir, tmp_path, pack, name):
    archive = pack(ir | {name.format(root=tmp_path): b"1"})
    with pytest.raises(Rejected, match="points outside"):
        package({"m.zip": archive})
    assert not list(tmp_path.rglob("out"))


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE])
@pytest.mark.parametrize("target", ["{root}/private", "../../private"])
def test_a_link_cannot_reach_outside(package, ir, tmp_path, kind, target):
    (tmp_path / "private").write_bytes(ir["model.bin"])
    links = [("model.bin", kind, target.format(root=tmp_path))]
    with pytest.raises(Rejected, match="link to a file that is not in the archive"):
        package({"m.tar": tarred({"model.xml": ir["model.xml"]}, links=links)})


def test_a_link_is_never_written_through(package, ir, tmp_path):
    link = zipfile.ZipInfo("door")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    with pytest.raises(Rejected, match="'door' is a link"):
        package({"m.zip": zipped({link: str(tmp_path), "door/out": b"1"} | ir)})
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_zip_that_cannot_be_unpacked_piece_by_piece_is_refused(package, ir, method):
    with pytest.raises(Rejected, match="another compression than Deflate"):
        package({"m.zip": zipped(ir, method)})


def test_limits_stop_an_archive_before_it_is_unpacked(package, ir, tmp_path):
    with pytest.raises(Rejected, match="more than 100,000 bytes"):
        package({"m.zip": zipped(ir | {"zeros": bytes(5_000_000)})}, max_bytes=100_000)
    assert not list(tmp_path.rglob("zeros"))
    with pytest.raises(Rejected, match="more than 5 files"):
        package({"m.zip": zipped(ir | {str(n): b"" for n in range(9)})}, max_files=5)


def genai_folder(ir):
    parts = ("model", "tokenizer", "detokenizer")
    graphs = {
        name.replace("model", f"openvino_{p}"): data for p in parts for name, data in ir.items()
    }
    return graphs | {"config.json": b"{}", "tokenizer.json": b"{}"}


def test_a_genai_folder_is_one_model_in_any_letter_case(package, ir):
    clean = package(genai_folder(ir))
    assert (clean.entry, len(clean.files)) == ("openvino_model.xml", 8)
    shouted = {f"Outer/{name.upper()}": data for name, data in genai_folder(ir).items()}
    assert package({"model.zip": zipped(shouted)}).checksum == clean.checksum


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"openvino_tokenizer.bin": b""}, "'openvino_tokenizer.bin' is cut off"),
        ({"tokenizer.json": POINTER}, "'tokenizer.json' is a Git LFS pointer"),
        ({"openvino_model.xml": None}, "without openvino_model.xml"),
    ],
)
def test_a_genai_folder_that_is_not_whole_is_refused(package, ir, changes, words):
    files = {name: data for name, data in (genai_folder(ir) | changes).items() if data is not None}
    with pytest.raises(Rejected, match=words):
        package(files)


def test_the_parts_of_a_split_gguf_are_one_model(package):
    parts = {f"m-0000{number}-of-00002.gguf": b"GGUF" for number in (1, 2)}
    assert package(parts).entry == "m-00001-of-00002.gguf"


def test_a_save_pretrained_folder_is_one_model_despite_its_training_steps(package):
    saved = {"config.json": b"{}", "model.safetensors": b"0"}
    found = package(under("out/", saved | under("checkpoint-5/", saved) | under("2_Dense/", saved)))
    assert (found.entry, found.format) == ("config.json", "safetensors")
