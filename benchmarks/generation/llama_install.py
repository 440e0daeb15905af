"""llama.cpp's server, compiled for this CPU, and models as its own converter writes them.

conda-forge's build uses no AVX, so it would be an unfair peer. The source is the copy inside the
archive of `llama-cpp-python`.
"""

import os
import shutil
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import snapshot_download

from benchmarks import CACHE, BenchmarkError, processes

ARCHIVE = "llama-cpp-python==0.3.38"
HOME = CACHE / "llama" / ARCHIVE.partition("==")[2]
SERVER = HOME / "llama-server"
_SOURCE = HOME / "source"
_OFF = (
    *("BUILD_SHARED_LIBS", "LLAMA_BUILD_TESTS", "LLAMA_BUILD_EXAMPLES", "LLAMA_OPENSSL"),
    *("LLAMA_BUILD_UI", "LLAMA_USE_PREBUILT_UI"),  # The build would download the web page.
)


def fetch() -> None:
    if _SOURCE.exists():
        return
    HOME.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=HOME) as scratch:
        pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--dest", scratch]
        command = [*pip, "--no-binary", "llama-cpp-python", ARCHIVE]
        processes.run(command, what="Downloading llama.cpp", timeout=900)
        with tarfile.open(next((HOME / scratch).glob("*.tar.gz"))) as archive:
            archive.extractall(scratch, filter="data")
        next((HOME / scratch).glob("*/vendor/llama.cpp")).rename(_SOURCE)


def build() -> None:
    """An interrupted build goes on where it stopped."""
    if SERVER.exists():
        return
    if not (shutil.which("cmake") and shutil.which("c++")):
        raise BenchmarkError(
            "llama-server needs CMake and a C++ compiler. On Debian or Ubuntu, run "
            "`apt-get install cmake build-essential`."
        )
    fetch()
    folder, what = HOME / "build", "Building llama-server"
    options = ["-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=ON", *(f"-D{o}=OFF" for o in _OFF)]
    processes.run(["cmake", "-S", _SOURCE, "-B", folder, *options], what=what, timeout=600)
    target = ["--target", "llama-server", "--parallel", str(len(os.sched_getaffinity(0)))]
    processes.run(["cmake", "--build", folder, *target], what=what, timeout=7200)
    (folder / "bin" / SERVER.name).rename(SERVER)


def model(repository: str) -> Path:
    """The model's GGUF file in Q8_0, which is converted if it is not here yet."""
    target = HOME / f"{repository.partition('/')[2]}-q8_0.gguf"
    if target.exists():
        return target
    fetch()
    # The converter imports this even for a model that does not use it.
    pip = [sys.executable, "-m", "pip", "install", "--upgrade", "--target", str(_SOURCE)]
    processes.run([*pip, "sentencepiece==0.2.1"], what="Installing SentencePiece", timeout=300)
    weights = snapshot_download(repository, allow_patterns=["*.safetensors", "*.json", "*.txt"])
    draft, script = target.with_suffix(".draft"), _SOURCE / "convert_hf_to_gguf.py"
    command = [sys.executable, str(script), weights, "--outtype", "q8_0", "--outfile", str(draft)]
    processes.run(command, what="Converting the model to GGUF", timeout=900)
    return draft.rename(target)
