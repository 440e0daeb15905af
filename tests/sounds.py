"""Audio files, made on the spot."""

import io

import av
import numpy as np

LOW, HIGH = 200, 6000


def tone(hertz, seconds=1.0, rate=16_000):
    return (0.3 * np.sin(np.arange(int(seconds * rate)) * 2 * np.pi * hertz / rate)).astype("f")


def silence(seconds, rate=16_000):
    return np.zeros(int(seconds * rate), np.float32)


def audio_file(samples, rate=16_000, container="wav", codec="pcm_s16le", layout="mono"):
    with av.open(file := io.BytesIO(), "w", container) as output:
        stream = output.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(samples[np.newaxis], "flt", "mono")
        frame.sample_rate = rate
        output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return file.getvalue()
