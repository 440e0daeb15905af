import pytest
from PIL import Image

from tests.cli.calling import data, ok, refusal

pytestmark = pytest.mark.full


def test_run_speaks_hears_draws_and_sees(media, client, tmp_path):
    assert "--output with a file" in refusal(media, "run", "piper", "a", code=2)
    ok(media, "run", "piper", "A glass of wine.", "--output", speech := tmp_path / "a.WAV")
    heard = client.audio.transcriptions.create(model="whisper", file=speech).text
    assert data(media, "run", "whisper", speech)["text"].strip() == heard.strip()

    few = "-p", "num_inference_steps=1"
    ok(media, "run", "stable_diffusion", "a", *few, "-o", image := tmp_path / "a.jpg")
    assert Image.open(image).format == "JPEG"

    Image.new("RGB", (20, 10), "red").save(photo := tmp_path / "a.png")
    question = "run", "llava", "What?", "--max_tokens", 1
    alone, seeing = (data(media, *question, *more)["usage"] for more in ((), (photo,)))
    assert seeing["prompt_tokens"] > alone["prompt_tokens"]
