import shutil
import signal

import numpy as np
import openai
import pytest
from huggingface_hub import InferenceClient

from inference.engine.errors import LoadError
from tests import models
from tests.classifiers import noise
from tests.encoders import write_json
from tests.server import wait_for
from tests.sounds import HIGH, LOW, audio_file, silence, tone

RED = audio_file(tone(LOW, 3))
LONG = audio_file(np.concatenate([tone(LOW, 24), silence(6), tone(HIGH, 5)]))


def transcribe(client, file=RED, **fields):
    # The file's name and type are wrong on purpose.
    return client.audio.transcriptions.create(
        model="whisper", file=("a.mp3", file, "audio/ogg"), **fields
    )


@pytest.mark.filterwarnings("ignore:deprecated")  # So OpenAI's client calls translations.
def test_the_words_depend_on_the_audio(client):
    assert transcribe(client, language="en-US", prompt="<|de|> Wines. " * 500).text == "red wine"
    white = audio_file(tone(HIGH, 1, 48_000), 48_000, "webm", "libopus")
    assert transcribe(client, white, response_format="text") == "white wine\n"
    translation = client.audio.translations.create(
        model="whisper", file=RED, response_format="verbose_json"
    )
    assert (translation.task, translation.text) == ("translate", "Red!!")
    assert transcribe(client, audio_file(silence(5))).text == ""


def test_long_audio_has_timestamps_from_its_own_start(client):
    reply = transcribe(client, LONG, response_format="verbose_json")
    assert (reply.text, reply.language, reply.duration) == ("Red!! White!!", "de", 35)
    assert [(s.id, s.start, s.end) for s in reply.segments] == [(0, 0, 2), (1, 29.84, 31.84)]
    assert transcribe(client, LONG, response_format="srt") == (
        "1\n00:00:00,000 --> 00:00:02,000\nRed!!\n\n2\n00:00:29,840 --> 00:00:31,840\nWhite!!\n\n"
    )
    assert (
        transcribe(client, response_format="vtt")
        == "WEBVTT\n\n00:00:00.000 --> 00:00:02.000\nRed!!\n\n"
    )


def test_a_stream_has_a_delta_for_each_window(client):
    *deltas, done = transcribe(client, LONG, stream=True)
    assert [event.delta for event in deltas] == ["Red!!", " White!!"]
    assert (done.type, done.text) == ("transcript.text.done", "Red!! White!!")


def test_hugging_faces_client_transcribes(media):
    client = InferenceClient(f"{media.url}/v1/tasks/whisper", api_key="unused")
    assert client.automatic_speech_recognition(RED).text == " red wine"
    timed = client.automatic_speech_recognition(RED, extra_body={"return_timestamps": True})
    assert timed.chunks[0].timestamp == [0, 2]


@pytest.mark.parametrize(
    ("file", "fields", "status", "words"),
    [
        (b"", {}, 400, "is empty"),
        (RED[:44], {}, 400, "cut off"),
        (noise(8, 8).tobytes(), {}, 400, "is not FLAC"),
        (audio_file(silence(101), 16_000, "flac", "flac"), {}, 413, "100 (--max_audio_seconds)"),
        (RED, {"language": "fr"}, 400, "no language 'fr'. It has de, en."),
        (RED, {"response_format": "srt", "stream": True}, 400, "no timestamps"),
        (RED, {"temperature": 7}, 400, "temperature"),
    ],
    ids=["empty", "a header", "no audio", "too long", "language", "a stream", "temperature"],
)
def test_a_bad_request_is_explained(client, file, fields, status, words):
    with pytest.raises(openai.APIStatusError) as caught:
        transcribe(client, file, **fields)
    assert caught.value.status_code == status
    assert words in caught.value.body["message"]


def test_only_a_whole_form_with_a_file_is_taken(media):
    route, form = "/v1/audio/transcriptions", {"content-type": "multipart/form-data; boundary=b"}
    start = b'--b\r\nContent-Disposition: form-data; name="model"\r\n\r\nwhisper\r\n'
    path = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\nspeech.wav\r\n--b--\r\n'
    assert "multipart/form-data" in media.http.post(route, json={"model": "whisper"}).text
    assert "cut off" in media.http.post(route, content=start, headers=form).text
    assert "cannot be read" in media.http.post(route, content=b"--b\r\n\0\r\n", headers=form).text
    assert (
        "must be an uploaded file"
        in media.http.post(route, content=start + path, headers=form).text
    )


def test_a_model_whose_process_dies_comes_back(media):
    (process,) = media.processes("transcription.whisper")
    process.send_signal(signal.SIGKILL)

    def answers():
        reply = media.http.post(
            "/v1/audio/transcriptions", data={"model": "whisper"}, files={"file": RED}
        )
        assert reply.status_code in (200, 503), reply.text
        return reply.is_success and reply.json()["text"]

    assert wait_for(answers) == "red wine"


def test_another_model_of_two_graphs_is_refused_with_the_reason(folders, tmp_path):
    entry = shutil.copytree(folders["whisper"], tmp_path / "model") / "openvino_encoder_model.xml"
    with pytest.raises(LoadError, match="default_language is 'fr', but it knows de, en"):
        models.inspect(entry, default_language="fr")
    write_json(entry.with_name("config.json"), {"model_type": "t5"})
    with pytest.raises(LoadError, match=r"only Whisper and SpeechT5 .* it is t5"):
        models.inspect(entry)
