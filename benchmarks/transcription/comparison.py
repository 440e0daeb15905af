"""One client at a time. Vinoteca's time includes the upload and the decoding of the file."""

import re
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from difflib import SequenceMatcher
from functools import partial
from pathlib import Path
from statistics import median

from huggingface_hub import snapshot_download

from benchmarks import CACHE, BenchmarkError, processes, pulled
from benchmarks.peers import library_peer
from benchmarks.processes import Server
from benchmarks.results.table import Progress, Ratio, Table, median_and_range
from benchmarks.turns import take_turns
from inference.engine.media.audio_files import decode

REPOSITORY = "openai/whisper-base"
VINOTECA, BARE, FASTER = "Vinoteca", "GenAI's pipeline", "faster-whisper"
_PINS = ("faster-whisper==1.2.1", "ctranslate2==4.9.5")
_FOLDER = CACHE / "transcription"
_PACKAGES, _CONVERTED = _FOLDER / "packages", _FOLDER / "ctranslate2"
_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium"
_LEAST_SHARE_HEARD = 0.85
_STORY = (
    "The harvest began on a cold morning in September, when the fog still lay over the river.",
    "Thirty people walked between the rows, and cut the grapes by hand.",
    "By noon the first cart had reached the cellar, where the old press was waiting.",
    "Nobody could remember a year with so little rain, or with such small and sweet berries.",
    "The owner tasted the juice, wrote a few numbers in her book, and said nothing.",
    "In the evening the workers sat at a long table in the yard, and ate bread and soup.",
    "A week later the whole house smelled of yeast, and the barrels were warm to the touch.",
    "When winter came, the wine was left alone in the dark to become clear.",
    "The children were sent to count the empty bottles, and gave three different answers.",
    "In spring a merchant arrived from the city, and offered a price that made everyone laugh.",
    "He stayed for two days, lost at cards, and in the end paid twice as much.",
    "With that money they repaired the roof, and planted a new field on the southern hill.",
    "It would take five years before those young plants gave any fruit worth picking.",
    "But patience, the owner used to say, is the only tool that never needs to be sharpened.",
    "Her daughter had other plans, and had already bought a ticket for the night train.",
    "She promised to write every month, and to be home again for the next harvest.",
)
_TEXTS = {"short": " ".join(_STORY[:3]), "long": " ".join(_STORY)}

Side = Callable[[str], tuple[str, float]]  # From a file's path to its transcript and the seconds.


def prepare() -> None:
    _model("fp16"), _model("int8")
    if not (_CONVERTED / "model.bin").exists():
        install = [sys.executable, "-m", "pip", "install", "--no-deps", "--upgrade", *_PINS]
        processes.run([*install, "--target", _PACKAGES], what=f"Installing {FASTER}", timeout=900)
        original = snapshot_download(
            REPOSITORY, allow_patterns=["*.json", "*.txt", "*.safetensors"]
        )
        convert = [
            "env",
            f"PYTHONPATH={_PACKAGES}",
            sys.executable,
            "-m",
            "ctranslate2.converters.transformers",
            "--force",
        ]
        convert += [
            "--model",
            original,
            "--copy_files",
            "tokenizer.json",
            "--output_dir",
            str(_CONVERTED),
        ]
        processes.run(convert, what=f"Converting for {FASTER}", timeout=900)
    if not all(_audio(name).exists() for name in _TEXTS):
        voices = snapshot_download("rhasspy/piper-voices", allow_patterns=[f"{_VOICE}.*"])
        with pulled.serve(Path(voices, _VOICE).parent, {}) as server:
            for name, text in _TEXTS.items():
                body = {"model": pulled.NAME, "input": text, "response_format": "wav"}
                reply = server.client.post("/v1/audio/speech", json=body)
                _audio(name).write_bytes(reply.raise_for_status().content)


def compare(*, rounds: int, seconds: int, progress: Progress) -> list[Table]:
    with ExitStack() as stack:

        def peer(*arguments: object) -> Side:
            return stack.enter_context(
                library_peer.start(f"{__package__}.peer", *map(str, arguments))
            ).ask

        def ours(weights: str) -> Side:
            (server := stack.enter_context(pulled.serve(_model(weights), {}))).suspend()
            return partial(_transcribe, server)

        sides = {
            VINOTECA: ours("fp16"),
            BARE: peer(_model("fp16")),
            FASTER: peer(_PACKAGES, _CONVERTED, "float32"),
            f"{VINOTECA}, INT8": ours("int8"),
            f"{FASTER}, INT8": peer(_PACKAGES, _CONVERTED, "int8"),
        }
        return [_compare_on(name, sides, rounds, progress) for name in _TEXTS]


def _model(weights: str) -> Path:
    return pulled.pull(f"transcription/{weights}", REPOSITORY, "--weight_format", weights)


def _audio(name: str) -> Path:
    return _FOLDER / f"{name}.wav"


def _transcribe(server: Server, path: str) -> tuple[str, float]:
    form, files = {"model": pulled.NAME, "language": "en"}, {"file": Path(path).read_bytes()}
    with server.awake():
        started = time.perf_counter()
        reply = server.client.post("/v1/audio/transcriptions", data=form, files=files)
        return reply.raise_for_status().json()["text"], time.perf_counter() - started


def _compare_on(audio: str, sides: dict[str, Side], rounds: int, progress: Progress) -> Table:
    length, heard = len(decode(_audio(audio).read_bytes(), 16_000)) / 16_000, {}

    def speed(name: str) -> float:
        text, seconds = sides[name](str(_audio(audio)))
        words = (re.findall(r"[a-z]+", each.lower()) for each in (text, _TEXTS[audio]))
        heard[name] = SequenceMatcher(None, next(words), next(words), autojunk=False).ratio()
        if heard[name] < _LEAST_SHARE_HEARD:  # Skipping words would be fast.
            raise BenchmarkError(f"{name} heard something else: {text}")
        return length / seconds

    results = take_turns({name: partial(speed, name) for name in sides}, rounds, float, progress)
    against = {BARE: VINOTECA, FASTER: VINOTECA, f"{FASTER}, INT8": f"{VINOTECA}, INT8"}
    ratios = {name: median(results[ours]) / median(results[name]) for name, ours in against.items()}
    rows = [
        (
            name,
            *median_and_range(each),
            f"{heard[name]:.0%}",
            f"{ratios[name]:.2f}" if name in ratios else "",
        )
        for name, each in results.items()
    ]
    title = f"whisper-base, {length:.0f} s of speech"
    targets = [
        Ratio(title, name, ratio, 0.95 if name == BARE else 1.2) for name, ratio in ratios.items()
    ]
    return Table(
        title,
        ("Side", "Seconds of audio/s", "Range", "Words right", "Ratio"),
        rows,
        results,
        targets,
    )
