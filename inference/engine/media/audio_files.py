"""Decodes an audio file that a client sent. FFmpeg can crash, so only a child process calls it."""

import io
from collections.abc import Iterator
from typing import Any, NoReturn

import av
import numpy as np

from inference.engine.datatypes import Tensor
from inference.engine.errors import BadRequest, TooLarge
from registry.contract.limits import AUDIO_SECONDS

_FORMATS = "FLAC, MP3, MP4, M4A, MPEG, Ogg, WAV, WebM, AAC or AIFF"
_WIDE = (kind + order for kind in ("s16", "s24", "s32", "f32", "f64") for order in ("le", "be"))
_PCM = ("u8", "s8", "alaw", "mulaw", *_WIDE)
_CODECS = (
    *("aac", "ac3", "adpcm_ima_wav", "adpcm_ms", "alac", "amrnb", "amrwb", "eac3", "flac"),
    *("gsm_ms", "libopus", "mp2", "mp2float", "mp3", "mp3float", "opus", "vorbis"),
    *(f"pcm_{name}" for name in _PCM),
)
_OPTIONS = {
    # Playlists, such as HLS and concat, name other files and URLs.
    "format_whitelist": "aac,aiff,flac,matroska,mov,mp3,mpeg,ogg,wav",
    "protocol_whitelist": "none",
    # Without this, FFmpeg would decode some of a file's video or cover art while opening it.
    "codec_whitelist": ",".join(_CODECS),
}
_RATES = range(1000, 768_001)
_MAX_CHANNELS = 8
_USUAL_SAMPLES = 2 * 48_000  # In a second.


def decode(data: bytes, rate: int) -> Tensor:
    """The first audio track as 16-bit mono samples, whatever the file's name and declared type."""
    if not data:
        raise BadRequest("The audio file is empty.", "file")
    try:
        file = av.open(
            io.BytesIO(data), container_options=_OPTIONS, metadata_errors="replace", io_open=_refuse
        )
    except (av.FFmpegError, OSError):
        raise BadRequest(f"The file is not {_FORMATS} audio, or it is cut off.", "file") from None
    samples, resampler, source = bytearray(), None, None
    try:
        with file:
            for frame in _frames(file):
                # A file that was joined from several may change its format on the way.
                if not resampler or source != _format_of(frame):
                    samples += _mono(resampler, None)
                    resampler, source = av.AudioResampler("s16", "mono", rate), _format_of(frame)
                samples += _mono(resampler, frame)
            samples += _mono(resampler, None)
    except (av.FFmpegError, OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise BadRequest(f"The audio file is cut off or damaged: {reason}.", "file") from None
    if not samples:
        raise BadRequest("The audio file holds no sound. It may be cut off.", "file")
    return np.frombuffer(samples, np.int16)


def _frames(file: Any) -> Iterator[av.AudioFrame]:
    if not file.streams.audio:
        raise BadRequest("The file has no audio track.", "file")
    stream = file.streams.audio[0]
    if not stream.codec_context or stream.codec_context.name not in _CODECS:
        raise BadRequest(f"The file's codec is not supported. Save it as {_FORMATS}.", "file")
    seconds, total, packets, damaged = 0.0, 0, 0, 0
    for packet in file.demux(stream):
        packets += 1
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            damaged += not bytes(packet).startswith((b"ID3", b"TAG"))  # Joined MP3s have many tags.
            continue
        for frame in frames:
            if frame.sample_rate not in _RATES:
                raise ValueError(f"it claims {frame.sample_rate:,} samples a second")
            if (channels := frame.layout.nb_channels) > _MAX_CHANNELS:
                raise BadRequest(f"The audio has {channels} channels. Mix it down to 2.", "file")
            # A header's duration may be missing or wrong, so the samples themselves are counted.
            if (seconds := seconds + frame.samples / frame.sample_rate) > AUDIO_SECONDS.value:
                raise TooLarge(f"The audio has more seconds than the limit of {AUDIO_SECONDS}.")
            # Decoding holds up the model, and silence compresses to almost nothing.
            if (total := total + frame.samples * channels) > _USUAL_SAMPLES * AUDIO_SECONDS.value:
                raise TooLarge("The audio has too many samples. Save it as 48 kHz stereo, or less.")
            yield frame
    # Tags and a cut-off end leave a packet or two that players skip too.
    if damaged > max(2, packets // 100):
        raise ValueError(f"{damaged:,} of its {packets:,} packets cannot be decoded")


def _format_of(frame: av.AudioFrame) -> tuple[str, str, int]:
    return frame.format.name, frame.layout.name, frame.sample_rate


def _mono(resampler: av.AudioResampler | None, frame: av.AudioFrame | None) -> bytes:
    """With no frame, returns what the resampler still holds."""
    frames = resampler.resample(frame) if resampler else []
    return b"".join(each.to_ndarray().tobytes() for each in frames)


def _refuse(*_: object) -> NoReturn:
    raise PermissionError("An audio file may name no other file.")
