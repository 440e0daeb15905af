"""Text models that a graph.pbtxt names: their limits, and files that are not ours."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from inference.dataplane.chat.sampling import resolve
from inference.dataplane.context import RequestContext
from inference.engine.check import check_model_files
from inference.engine.errors import BadRequest, LoadError
from inference.engine.graph import extensions
from inference.engine.runtime import genai
from inference.kinds.encoder.encoder import load_encoder
from inference.kinds.generation.decoding.scheduler import Scheduler
from inference.kinds.generation.generator import Generator
from inference.kinds.generation.metadata import read_metadata
from inference.kinds.generation.vocabulary import load_vocabulary
from inference.protocols.openai import rerank
from inference.protocols.sampling import SamplingBody
from registry.contract.specs import Spec
from tests import encoders, language_models, models
from tests.encoders import token_vectors, unit
from tests.kinds.test_plain_pipeline import answer, order, run


@pytest.fixture(scope="module")
def gguf(tmp_path_factory):
    return language_models.babbler(tmp_path_factory.mktemp("gguf") / "model.gguf")


def in_place(path, cache, **settings):
    folder = str(path.parent)
    return replace(models.source(path, **settings), place=folder, root=folder, cache_dir=str(cache))


def spec_of(source):
    info = check_model_files(source, lambda step: None)
    return Spec(name="model", version=1, source=source, info=info, job=1)


def start(source):
    vocabulary = load_vocabulary(source)
    return Scheduler(source, read_metadata(source, vocabulary)[0], vocabulary)


def encoder(folder, **settings):
    return load_encoder(
        spec_of(in_place(folder / "openvino_model.xml", folder / "cache", **settings))
    )


def test_overwriting_a_language_models_files_changes_no_answer(gguf, tmp_path):
    genai().LLMPipeline(shutil.copy(gguf, tmp_path), "CPU", enable_save_ov_model=True)
    files = set(tmp_path.iterdir())
    scheduler = start(in_place(tmp_path / "openvino_model.xml", tmp_path / "cache"))
    before = answer(run(scheduler, order(1, "abc", max_tokens=8)))
    assert str(tmp_path) not in Path("/proc/self/maps").read_text("utf-8")
    for path in files:
        path.write_bytes(b"")
    assert answer(run(scheduler, order(2, "abc", max_tokens=8))) == before
    assert set(tmp_path.iterdir()) == files


def test_the_extension_reaches_a_language_model(gguf, tmp_path):
    source = in_place(gguf, tmp_path)
    start(replace(source, extension=extensions._tokenizers())).warm_up()
    with pytest.raises(LoadError, match=r"Cannot add extension.*absent\.so"):
        start(replace(source, extension="absent.so"))


@pytest.mark.full
def test_a_read_only_gguf_file_loads_from_a_copy_that_leaves_no_trace(gguf, tmp_path):
    folder, cache = tmp_path / "model", tmp_path / "cache"
    folder.mkdir()
    path = Path(shutil.copy(gguf, folder))
    path.chmod(0o444)
    folder.chmod(0o555)
    code = (
        "import sys, msgspec; from inference.engine.check import Source, check_model_files\n"
        "check_model_files(msgspec.json.decode(sys.argv[1], type=Source), print)"
    )
    # Without this capability, root is held to a file's mode like anyone else.
    unprivileged = [] if os.getuid() else ["setpriv", "--bounding-set=-dac_override"]

    def check(cache):
        source = msgspec.json.encode(in_place(path, cache))
        command = [*unprivileged, sys.executable, "-c", code, source]
        return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)

    assert (done := check(cache)).returncode == 0, done.stderr
    assert (list(folder.iterdir()), list(cache.iterdir())) == ([path], [])
    assert "let the server's user write to the file" in check(folder / "cache").stderr


@pytest.mark.full
def test_a_language_models_limits_bind_and_another_config_file_may_use_its_name(gguf, tmp_path):
    source = in_place(gguf, tmp_path / f"v{os.getpid()}", max_tokens_limit=5, best_of_limit=21)
    model = Generator(spec_of(source))

    def sampling(**fields):
        return resolve(SamplingBody.of(fields).options(), model)

    def claimed(name):
        code = "import sys; from inference.process.claims import claim; claim(sys.argv[1])"
        return subprocess.run([sys.executable, "-c", code, name], capture_output=True).returncode

    try:
        assert not claimed(f"v{os.getpid()}") and not claimed(gguf.parent.name)
        assert [sampling(**f).max_tokens for f in ({}, {"max_tokens": 5})] == [5, 5]
        assert sampling(max_completion_tokens=2, best_of=21).max_tokens == 2
        for field, value in {"max_tokens": 6, "max_completion_tokens": 6, "best_of": 22}.items():
            with pytest.raises(BadRequest, match=f"'{field}' may be at most {value - 1}"):
                sampling(**{field: value})
    finally:
        model.close()


def test_max_allowed_chunks_counts_documents_and_their_passages(tmp_path):
    model = encoder(encoders.reranker(tmp_path), kind="rerank", max_allowed_chunks=2)

    def ask(*documents, query="a"):
        return asyncio.run(
            rerank.answer(model, {"query": query, "documents": documents}, RequestContext())
        )

    assert ask("a", "b").status == ask("a " * 100).status == 200
    assert ask("a", query="a " * 100).status == 200  # OVMS cuts a long query, too.
    with pytest.raises(BadRequest, match="3 documents, and this model takes 2"):
        ask("a", "b", "c")
    with pytest.raises(BadRequest, match="more than 2 passages"):
        ask("a " * 100, "b")


@pytest.mark.parametrize(
    ("modules", "pool"),
    [((), lambda rows: rows[0]), (("Pooling", "Dense"), lambda rows: rows.mean(0))],
    ids=["no files", "files"],
)
def test_a_graphs_embedder_is_read_as_ovms_reads_it(tmp_path, modules, pool):
    folder = encoders.embedder(tmp_path, modules=modules)
    model = encoder(folder, kind="embedding", normalize_embeddings=True, context_length=99)
    text = "a b " * encoders.LIMIT
    vector = asyncio.run(model.embed([text])).values[0]
    np.testing.assert_allclose(vector, unit(pool(token_vectors(text))), atol=1e-5)
    assert model.metadata.context_length == 64
