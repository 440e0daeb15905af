"""Encodes generated speech, piece by piece. All of it blocks."""

from typing import Any

import av
import numpy as np

from inference.engine.datatypes import Tensor

RATE = 24_000  # As OpenAI's. Raw PCM has no header, so its clients assume this rate.
_CONTAINERS_AND_CODECS = {
    "mp3": ("mp3", "libmp3lame"),
    "opus": ("ogg", "libopus"),
    "aac": ("adts", "aac"),
    "flac": ("flac", "flac"),
    "wav": ("wav", "pcm_s16le"),
    "pcm": ("s16le", "pcm_s16le"),
}


class _Sink:
    """It cannot seek, so FFmpeg writes headers that leave the length open."""

    def __init__(self) -> None:
        self.pieces: list[bytes] = []

    def write(self, data: bytes) -> None:
        self.pieces.append(data)


class AudioEncoder:
    def __init__(self, file_format: str) -> None:
        container, codec = _CONTAINERS_AND_CODECS[file_format]
        self._sink: Any = _Sink()
        options = {"flush_packets": "1", "fflags": "+bitexact"}  # The second leaves out tags.
        self._file = av.open(self._sink, "w", container, container_options=options)
        self._stream: Any = self._file.add_stream(codec, RATE, layout="mono", bit_rate=64_000)

    def add(self, samples: Tensor, rate: int) -> bytes:
        """Returns as much of the file as is ready. Samples run from -1 to 1."""
        if samples.size:
            self._file.mux(self._stream.encode(_frame(samples, rate)))
        return self._take()

    def finish(self) -> bytes:
        self._file.mux(self._stream.encode(None))
        self._file.close()
        return self._take()

    def _take(self) -> bytes:
        pieces, self._sink.pieces = self._sink.pieces, []
        return b"".join(pieces)


def change_tempo(samples: Tensor, rate: int, speed: float) -> Tensor:
    """Keeps the pitch."""
    if speed == 1 or not samples.size:
        return samples
    graph = av.filter.Graph()
    source = graph.add_abuffer(format="flt", sample_rate=rate, layout="mono")
    steps = [graph.add("atempo", str(speed**0.5)) for _ in range(2)]  # One cannot go below 0.5.
    graph.link_nodes(source, *steps, graph.add("abuffersink")).configure()
    graph.push(_frame(samples, rate))
    graph.push(None)
    pieces: list[Tensor] = [samples[:0]]
    while True:
        try:
            pieces.append(graph.pull().to_ndarray().ravel())
        except av.EOFError:
            return np.concatenate(pieces)


def _frame(samples: Tensor, rate: int) -> av.AudioFrame:
    row = np.nan_to_num(samples).clip(-1, 1).astype(np.float32).reshape(1, -1)
    frame = av.AudioFrame.from_ndarray(row, "flt", "mono")
    frame.sample_rate = rate
    return frame
