"""GenAI's pipeline or faster-whisper. A WAV file's path gets its transcript, and the seconds that
this took. Both decode greedily, and are told the language."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.peers.library_peer import answer_with
from inference.engine.media.audio_files import decode

RATE = 16_000
Transcribe = Callable[[NDArray], str]


def _bare(folder: str) -> Transcribe:
    import openvino_genai

    pipeline = openvino_genai.WhisperPipeline(folder, "CPU")
    return lambda samples: str(pipeline.generate(samples.tolist(), language="<|en|>").texts[0])


def _faster_whisper(packages: str, folder: str, precision: str) -> Transcribe:
    sys.path.append(packages)
    from faster_whisper import WhisperModel

    from inference.process.cores import usable

    model = WhisperModel(folder, "cpu", compute_type=precision, cpu_threads=usable())

    def transcribe(samples: NDArray) -> str:
        segments, _ = model.transcribe(
            samples,
            language="en",
            beam_size=1,
            temperature=0,
            condition_on_previous_text=False,
            without_timestamps=len(samples) <= 30 * RATE,
        )
        return "".join(segment.text for segment in segments)

    return transcribe


def main() -> None:
    transcribe = _bare(sys.argv[1]) if len(sys.argv) == 2 else _faster_whisper(*sys.argv[1:])

    def answer(path: str) -> tuple[str, float]:
        samples = decode(Path(path).read_bytes(), RATE) / np.float32(1 << 15)
        started = time.perf_counter()
        return transcribe(samples), time.perf_counter() - started

    answer_with(answer)


if __name__ == "__main__":
    main()
