import openai
import pytest

from tests import encoders, language_models

SCRIPTS = {
    "hello": ["Hello", ",", " wor", "ld", "!"],
    "scripts": ["é", b"\xe4\xb8", b"\xad\xf0\x9f", b"\x99", b"\x82", " שלום", "\u2028", "नमस्ते"],
    "special": ["A", language_models.START, "B"],
    "think": ["<think>", "\nLet me", " see.\n", "</think>", "\n\n", "Four", "."],
    "calls": [
        *("Checking.\n", "<tool_call>", '\n{"name": "wea', 'ther", "arguments": {"city"'),
        *(': "Ro', 'me}"}}\n', "</tool_call>", "\n<tool", '_call>{"arguments": {}, "name": "now"}'),
        "</tool_call> ",
    ],
    "oslo": [
        *("<tool", "_call>", '\n{"name": "weather", "arguments": ', '{"city": ', '"Oslo"}'),
        "}\n</tool_call>",
    ],
    "typed": ['{"type": "function"', ', "name": "weather", "parameters": ', '{"bad": 1}', "}"],
    "llama": ['{"na', 'me": "weather", "parameters": ', '{"city": "Oslo"}', "}"],
}
# It ends with the last message, which names the script. With `reveal`, it shows what it was given.
TEMPLATE = (
    "{% if reveal %}{{ raise_exception(messages | tojson) }}{% endif %}"
    "{% if tools %}<tool_call>{{ tools | tojson }}{% endif %}{# <think> #}"
    "{% for message in messages %}{{ message.content }}{% endfor %}{{ ending }}"
)


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    parrot = language_models.parrot(folder / "parrot.gguf", SCRIPTS, TEMPLATE)
    return {
        "babbler": [language_models.babbler(folder / "babbler.gguf")],
        "parrot": [parrot],
        "llama": [parrot],
        "embedder": encoders.embedder(folder / "embedder"),
        "reranker": encoders.reranker(folder / "reranker"),
    }


@pytest.fixture(scope="session")
def texts(server, files):
    """The shared server, with text models that tests call but never change."""
    settings = {"tool_parser": "llama3", "reasoning_parser": "none", "enable_prefix_caching": False}
    if "daphne" in server.flags:  # Tests of the transport need no more.
        files = {"parrot": files["parrot"]}
    else:
        server.api.post("models/", json={"name": "llama", **settings}).raise_for_status()
    for name, paths in files.items():
        server.upload(name, paths).raise_for_status()
    for name in files:
        assert (model := server.settled(f"models/{name}/"))["serving"] == [1], model
    return server


@pytest.fixture
def client(texts):
    with openai.OpenAI(base_url=f"{texts.url}/v3", api_key="unused", max_retries=0) as client:
        yield client
