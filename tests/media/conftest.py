import openai
import pytest

from tests import genai_models, onnx_models
from tests.server import Server


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("media")
    base = genai_models.language_model(root / "base")
    makers = ("whisper", "speech_t5", "llava", "stable_diffusion")
    folders = {name: getattr(genai_models, name)(root / name, base) for name in makers}
    return folders | {"piper": onnx_models.piper(root / "piper").parent}


@pytest.fixture(scope="session")
def media(folders, tmp_path_factory):
    """A server with a model of each kind that hears, speaks, sees or draws."""
    flags = ["--allowed_media_domains", "example.invalid, 127.0.0.1", "--max_audio_seconds", 100]
    with Server(tmp_path_factory.mktemp("data"), *flags) as server:
        for name, folder in folders.items():
            server.upload(name, folder).raise_for_status()
        for name in folders:
            assert (model := server.settled(f"models/{name}/"))["serving"] == [1], model
        yield server


@pytest.fixture
def client(media):
    with openai.OpenAI(base_url=f"{media.url}/v1", api_key="unused", max_retries=0) as client:
        yield client
