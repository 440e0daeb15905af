import base64
import json

import numpy as np
import openai
import pytest

from inference.engine.media.audio_files import decode
from inference.protocols.openai.speech import split_sentences
from tests import models, onnx_models
from tests.server import tensor

WINE = 11_000  # The tiny voice's samples for a word of four letters.


def speak(client, text="Wine.", model="piper", voice="alloy", layout="pcm", **fields):
    file = client.audio.speech.create(
        model=model, input=text, voice=voice, response_format=layout, **fields
    )
    return np.frombuffer(file.content, np.int16) / 2**15 if layout == "pcm" else file


@pytest.mark.parametrize(
    ("layout", "content_type", "start"),
    [
        ("mp3", "audio/mpeg", b"ID3"),
        ("opus", "audio/ogg", b"OggS"),
        ("aac", "audio/aac", b"\xff\xf1"),
        ("flac", "audio/flac", b"fLaC"),
        ("wav", "audio/wav", b"RIFF"),
    ],
)
def test_the_sentences_make_one_file_in_each_format(client, layout, content_type, start):
    file = speak(client, "Wine. Fine!", layout=layout)
    assert file.response.headers["content-type"] == content_type
    assert file.content.startswith(start)
    assert len(decode(file.content, 24_000)) == pytest.approx(2 * WINE, abs=2100)


def test_piper_follows_the_speed_and_the_voice(client):
    assert len(speak(client)) == WINE
    assert len(speak(client, speed=0.9)) == int(WINE / 0.9)  # BF16 would round the length.
    assert len(speak(client, speed=2)) == WINE // 2
    assert speak(client).min() > 0.9
    assert speak(client, voice="Low").max() < -0.9


def test_a_voice_still_takes_tensors(media):
    version = media.api.get("models/piper/versions/1/").json()
    assert (version["kind"], version["task"]) == ("tensor", "text-to-speech")
    integers = {"input": [[1]], "input_lengths": [1], "sid": [1]}
    inputs = [tensor(name, values, "INT64") for name, values in integers.items()]
    reply = media.infer("piper", *inputs, tensor("scales", [0, 0.0025, 0]))
    assert reply.json()["outputs"][0]["data"] == [-1, -1]


def test_genais_models_follow_the_speed_and_the_voice(client):
    text = "Gewurztraminer" * 5
    usual = speak(client, text, "speech_t5")
    assert len(usual) == pytest.approx(len(text) * 160 * 1.5, rel=0.05)
    assert np.median(usual) == pytest.approx(0.25, abs=0.01)
    slow = speak(client, text, "speech_t5", "ben", speed=0.5)
    assert len(slow) == pytest.approx(2 * len(usual), rel=0.15)
    assert np.median(slow) == pytest.approx(0.5, abs=0.01)


def test_events_come_sentence_by_sentence(media):
    body = {
        "model": "piper",
        "input": "Wine. Fine!",
        "response_format": "pcm",
        "stream_format": "sse",
    }
    lines = media.http.post("/v3/audio/speech", json=body).text.split("\n\n")
    *deltas, done = (json.loads(line.removeprefix("data: ")) for line in lines if line)
    assert [len(base64.b64decode(each["audio"])) for each in deltas] == [2 * WINE] * 2
    assert done == {"type": "speech.audio.done"}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"text": " ... "}, "no words to speak"),
        ({"text": "a" * 4097}, "4096"),
        ({"voice": "tenor"}, "no voice 'tenor'. Send one of high, low, or 'default'"),
        ({"speed": 5}, "speed"),
        ({"model": "whisper"}, "Call /v1/audio/transcriptions"),
    ],
)
def test_a_bad_request_is_explained(client, fields, words):
    with pytest.raises(openai.BadRequestError) as caught:
        speak(client, **fields)
    assert words in caught.value.body["message"]


def test_sentences_end_where_a_reader_would_pause():
    text = 'Dr. J. Smith paid 3.50. "Why?" he asked, e.g. twice.\n\nNo\nidea 好。酒'
    wanted = ["Dr. J. Smith paid 3.50.", '"Why?" he asked, e.g. twice.', "No idea 好。", "酒"]
    assert split_sentences(text) == wanted
    assert max(map(len, split_sentences("wine " * 300))) <= 400


def test_a_voice_that_cannot_speak_says_why_and_serves_tensors(tmp_path, monkeypatch):
    path = onnx_models.piper(tmp_path, phoneme_type="espeak")
    monkeypatch.setenv("PATH", "")
    assert "needs the program espeak-ng" in models.inspect(path).warning
    onnx_models.piper(tmp_path, espeak={"voice": "../../en"})
    assert "is not the configuration of a Piper voice" in models.inspect(path).warning
    path.with_suffix(".onnx.json").unlink()
    info = models.inspect(path)
    assert (info.kind, info.task) == ("tensor", "")
    assert "'voice.onnx.json' is missing" in info.warning
