"""Cuts audio into windows of the 30 seconds that Whisper hears at once."""

from collections.abc import Iterator

import numpy as np

from inference.engine.datatypes import Tensor
from inference.kinds.transcription.messages import Window

RATE = 16_000
_LONGEST, _SHORTEST = 30 * RATE, 22 * RATE
_FRAME = RATE // 50
_PAUSE_FRAMES = 15
_SILENCE = 16  # The loudness of a 16-bit frame at -66 dB.


def windows(samples: Tensor) -> Iterator[Window]:
    """Each cut is in a pause. Silent windows are left out, since Whisper invents words for them."""
    start = 0
    while start < len(samples):
        end = start + _LONGEST
        if end < len(samples):
            end = start + _SHORTEST + _quietest(samples[start + _SHORTEST : end])
        if _loudness(samples[start:end]).max(initial=0) > _SILENCE:
            yield Window(start / RATE, samples[start:end].tobytes())
        start = end


def _loudness(samples: Tensor) -> Tensor:
    """For each frame. A constant offset is no sound."""
    loudness: Tensor = samples[: len(samples) // _FRAME * _FRAME].reshape(-1, _FRAME).std(axis=1)
    return loudness


def _quietest(samples: Tensor) -> int:
    """Of equally quiet places the last wins, since fewer windows are faster."""
    sums = np.convolve(_loudness(samples), np.ones(_PAUSE_FRAMES), "valid")
    return (len(sums) - 1 - int(sums[::-1].argmin()) + _PAUSE_FRAMES // 2) * _FRAME
