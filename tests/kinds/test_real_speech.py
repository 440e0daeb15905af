"""Whisper and Piper from Hugging Face, called with OpenAI's client."""

import re
import shutil

import numpy as np
import openai
import pytest

from inference.engine.media.audio_files import decode
from inference.kinds.piper import phonemes
from tests.server import Server, run
from tests.sounds import audio_file

pytestmark = pytest.mark.full

WHISPER = "openai/whisper-tiny"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SENTENCE = "The old man walked down to the river, and watched the boats."


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for arguments in ([WHISPER], ["rhasspy/piper-voices", "--file", VOICE, "--name", "piper"]):
        pulled = run("pull", *arguments, "--data_dir", folder, seconds=900)
        assert pulled.returncode == 0, pulled.stderr
    with Server(folder) as server:
        # As the reference computes. Some CPUs would otherwise use BF16.
        server.change(WHISPER, plugin_config={"INFERENCE_PRECISION_HINT": "f32"})
        assert server.settled("models/piper/")["serving"] == [1]
        yield openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0)
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def speech(client):
    return client.audio.speech.create(model="piper", voice="nova", input=SENTENCE).content


def transcribe(client, file, **fields):
    return client.audio.transcriptions.create(model=WHISPER, file=("speech", file), **fields)


def words(text):
    return re.findall(r"[a-z]+", text.lower())


def share_heard(text, said=SENTENCE):
    """A voice adds random noise, so the smallest Whisper now and then mishears a word."""
    from difflib import SequenceMatcher

    return SequenceMatcher(None, words(text), words(said), autojunk=False).ratio()


def test_a_sentence_comes_back_as_transformers_hears_it(client, speech):
    import transformers

    heard = transcribe(client, speech).text
    assert share_heard(heard) > 0.8, heard
    reference = transformers.pipeline("automatic-speech-recognition", WHISPER, device="cpu")
    samples = decode(speech, 16_000) / np.float32(2**15)
    assert heard == reference(samples, generate_kwargs={"num_beams": 1})["text"].strip()


def test_words_are_timed_throughout_long_audio(client, speech):
    once = decode(speech, 16_000) / np.float32(2**15)
    file = audio_file(np.concatenate([once, np.zeros(16_000 * 40 - len(once), "f"), once]))
    reply = transcribe(
        client,
        file,
        response_format="verbose_json",
        timestamp_granularities=["word"],
        prompt="Boats. " * 400,
    )
    assert reply.language == "en"
    reply = transcribe(
        client, file, response_format="verbose_json", timestamp_granularities=["word"]
    )
    assert share_heard(reply.text, 2 * f"{SENTENCE} ") > 0.8, reply.text
    first, second = (word.start for word in reply.words if word.word.lower() == "down")
    assert second - first == pytest.approx(40, abs=0.3)


def test_a_text_gives_espeak_no_commands():
    def read(text):
        return phonemes._ipa(text, "en")

    assert read("--version") == read("version")
    assert read("[[h@loU]]") != read("hello")
    assert read("\x0190S wine") == read("90S wine")
