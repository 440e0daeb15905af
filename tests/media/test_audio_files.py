"""Audio files as clients send them."""

import struct

import numpy as np
import pytest

from inference.engine.errors import BadRequest, TooLarge
from inference.engine.media import audio_files
from inference.engine.media.audio_files import decode
from inference.kinds.transcription.windows import windows
from tests.sounds import audio_file, silence, tone

FORMATS = [
    ("wav", "pcm_u8", 8000),
    ("wav", "pcm_f32le", 96_000),
    ("aiff", "pcm_f32be", 44_100),
    ("flac", "flac", 44_100),
    ("mp3", "libmp3lame", 22_050),
    ("mp4", "aac", 48_000),
    ("mpeg", "mp2", 44_100),
    ("ogg", "libopus", 48_000),
    ("webm", "libopus", 48_000),
]


def pitch(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * 16_000 / len(samples)


@pytest.mark.parametrize(("container", "codec", "rate"), FORMATS)
def test_each_format_is_read_whole_or_cut_off(container, codec, rate):
    file = audio_file(tone(440, 3, rate), rate, container, codec, "stereo")
    samples = decode(file, 16_000)
    assert len(samples) / 16_000 == pytest.approx(3, abs=0.1)
    assert pitch(samples) == pytest.approx(440, abs=2)
    for size in (3, 40, len(file) // 2, len(file) - 7):
        try:
            part = decode(file[:size], 16_000)
        except BadRequest as error:
            assert "cut off" in str(error)
        else:
            assert pitch(part) == pytest.approx(440, abs=10)


def test_files_that_were_joined_may_differ_in_their_rate():
    files = (audio_file(tone(440, 1, rate), rate, "adts", "aac") for rate in (22_050, 44_100))
    assert len(decode(b"".join(files), 16_000)) / 16_000 == pytest.approx(2, abs=0.2)


def test_a_file_names_no_other_file(tmp_path, monkeypatch):
    (tmp_path / "private.mp3").write_bytes(audio_file(tone(440), 16_000, "mp3", "libmp3lame"))
    monkeypatch.chdir(tmp_path)
    for playlist in (
        "ffconcat version 1.0\nfile private.mp3\n",
        f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{tmp_path}/private.mp3\n#EXT-X-ENDLIST\n",
    ):
        with pytest.raises(BadRequest, match="is not FLAC, MP3"):
            decode(playlist.encode(), 16_000)


def test_a_rate_that_would_blow_the_audio_up_is_refused():
    file = bytearray(audio_file(tone(440)))
    file[24:28] = struct.pack("<I", 1)
    with pytest.raises(BadRequest, match="claims 1 samples a second"):
        decode(bytes(file), 16_000)


def test_long_audio_is_cut_in_its_pauses_and_silence_is_left_out():
    pieces = [tone(440, 25), silence(0.5), tone(440, 10), silence(70), tone(440, 3)]
    samples = (np.concatenate(pieces) * 2**15).astype(np.int16)
    first, second, last = found = list(windows(samples))
    assert 25 < second.start < 25.5
    assert (first.start, len(first.samples) / 32_000) == (0, second.start)
    assert last.start + len(last.samples) / 32_000 == 108.5
    kept = np.frombuffer(b"".join(window.samples for window in found), np.int16)
    assert np.count_nonzero(kept) == np.count_nonzero(samples)


def test_joined_mp3_files_are_read_whole():
    file = audio_file(tone(440, 2), 16_000, "mp3", "libmp3lame")
    assert len(decode(file * 10, 16_000)) / 16_000 == pytest.approx(20, abs=2)


def test_samples_count_towards_the_limit_as_well_as_seconds(monkeypatch):
    monkeypatch.setattr(audio_files, "_USUAL_SAMPLES", 1)
    with pytest.raises(TooLarge, match="too many samples"):
        decode(audio_file(tone(440)), 16_000)
