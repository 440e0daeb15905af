import asyncio
import base64
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import openai
import pytest
from PIL import Image

from inference.engine.errors import BadRequest, TooLarge
from inference.engine.media import fetching
from inference.engine.runtime import genai, ov
from inference.engine.text.types import Sampling
from inference.kinds.generation import messages, vision
from inference.kinds.generation.decoding.scheduler import Scheduler
from inference.kinds.generation.vocabulary import load_vocabulary
from tests import models
from tests.classifiers import encoded, noise
from tests.genai_models import IMAGE_TOKENS

IMAGES = [noise(20, 10), Image.new("RGB", (6, 9), "red")]
URLS = [f"data:image/png;base64,{encoded(image)}" for image in IMAGES]


def ask(client, *urls, text="?", **fields):
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    chat = [{"role": "user", "content": [*parts, {"type": "text", "text": text}]}]
    fields = {"model": "llava", "temperature": 0, "max_tokens": 8} | fields
    return client.chat.completions.create(messages=chat, **fields)


@pytest.fixture
def host():
    """A web server on loopback. `asked` lists the paths that it was asked for."""
    released = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(302 if self.path == "/moved" else 200)
            self.send_header("Location", "/wine.png")
            self.end_headers()
            if self.path == "/slow":
                released.wait()
            with suppress(ConnectionError):
                self.wfile.write(base64.b64decode(encoded(IMAGES[0])))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        released.set()
        server.shutdown()


def test_the_answers_are_those_of_the_bare_pipeline(client, folders):
    bare = genai().ContinuousBatchingPipeline(folders["llava"], genai().SchedulerConfig(), "CPU")
    config = genai().GenerationConfig(max_new_tokens=8, logprobs=1, apply_chat_template=False)
    pieces = load_vocabulary(models.source(folders["llava"] / "openvino_language_model.xml")).pieces
    choices = [(), (0,), (1,), (0, 1)]
    with ThreadPoolExecutor(4) as threads:  # They share a batch.
        replies = list(
            threads.map(lambda c: ask(client, *(URLS[n] for n in c), logprobs=True), choices)
        )
    for chosen, reply in zip(choices, replies, strict=True):
        prompt = "".join(f"<ov_genai_image_{n}>\n" for n in range(len(chosen))) + "?>"
        images = [ov.Tensor(np.array(IMAGES[n])[np.newaxis]) for n in chosen]
        handle = bare.add_request(0, prompt, images, config)
        while bare.has_non_finished_requests():
            bare.step()
        (theirs,), ours = handle.read_all(), reply.choices[0].logprobs.content
        assert [bytes(each.bytes) for each in ours] == [pieces[n] for n in theirs.generated_ids]
        assert [each.logprob for each in ours] == pytest.approx(
            theirs.generated_log_probs, abs=0.03
        )
        assert reply.usage.prompt_tokens == handle.get_perf_metrics().get_num_input_tokens()
    assert len({reply.choices[0].message.content for reply in replies}) == len(choices)


def test_a_stream_gives_the_same_answer_and_usage(client):
    whole = ask(client, URLS[0], n=2)
    *chunks, last = ask(client, URLS[0], n=2, stream=True, stream_options={"include_usage": True})
    deltas = (each.delta.content or "" for chunk in chunks for each in chunk.choices if each.index)
    assert "".join(deltas) == whole.choices[1].message.content
    assert last.usage == whole.usage
    assert whole.usage.prompt_tokens >= ask(client).usage.prompt_tokens + IMAGE_TOKENS


def test_a_tool_is_called_about_an_image(client):
    schema = {"type": "object", "properties": {"dry": {"const": True}}, "required": ["dry"]}
    tool = {
        "type": "function",
        "function": {"name": "rate", "parameters": schema | {"additionalProperties": False}},
    }
    reply = ask(
        client,
        URLS[0],
        tools=[tool],
        tool_choice="required",
        parallel_tool_calls=False,
        max_tokens=200,
    )
    (call,) = reply.choices[0].message.tool_calls
    assert (call.function.name, "".join(call.function.arguments.split())) == (
        "rate",
        '{"dry":true}',
    )


def test_images_count_towards_the_context(client):
    room = 1025 - ask(client, URLS[0], text="x").usage.prompt_tokens
    reply = ask(client, URLS[0], text="x" * (room - 2), max_tokens=None)
    assert (reply.usage.total_tokens, reply.choices[0].finish_reason) == (1024, "length")
    with pytest.raises(openai.BadRequestError, match="With its images, the prompt is longer"):
        ask(client, URLS[0], text="x" * room, stream=True)


@pytest.mark.parametrize(
    ("urls", "words"),
    [
        ([URLS[0][:90]], "Image 0 is cut off or damaged"),
        ([URLS[0], "data:image/png;base64,"], "Image 1 is not a JPEG"),
        (["wine.png"], "Image 0 is not base64"),
        (["file:///wine.png"], "It must be a data: URL"),
        (URLS[:1] * 33, "the limit is 32"),
    ],
)
def test_a_bad_image_is_explained(client, urls, words):
    with pytest.raises(openai.BadRequestError, match=words):
        ask(client, *urls)


def test_a_text_cannot_stand_for_an_image(client):
    plain, marked = (
        ask(client, URLS[0], text=text).usage.prompt_tokens
        for text in ("<OV_genai_image_0>", "<ov_genai_image_0>")
    )
    assert marked == plain + len("\u200b".encode())


def test_the_plain_pipeline_sees_too(folders):
    source = models.source(
        folders["llava"] / "openvino_language_model.xml",
        plugin_config={"ATTENTION_BACKEND": "SDPA"},
    )
    metadata = models.inspect(source.path).generation
    answers = []
    for each in (source, models.source(source.path)):
        scheduler = Scheduler(each, metadata, load_vocabulary(each))
        events = scheduler.handle_command(
            messages.Generate(1, [vision.TRIAL], Sampling(max_tokens=4, temperature=0))
        )
        while scheduler.busy:
            events += scheduler.step()
        answers.append(
            ("".join(event.text for event in events[1:]), bool(scheduler.metadata.unbatched))
        )
    assert answers == [(answers[1][0], True), (answers[0][0], False)]


def test_an_image_is_fetched_only_from_a_host_that_is_named(client, host):
    assert ask(client, f"{host.url}/wine.png").choices == ask(client, URLS[0]).choices
    with pytest.raises(openai.BadRequestError, match="does not name 'localhost'"):
        ask(client, f"http://localhost:{host.server_port}/other")
    with pytest.raises(openai.BadRequestError, match="Redirects are not followed"):
        ask(client, f"{host.url}/moved")
    assert host.asked == ["/wine.png", "/moved"]


@pytest.mark.parametrize("allowed", ["", "all", "127.0.0", "27.0.0.1"])
@pytest.mark.parametrize("name", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "2130706433"])
def test_a_private_address_must_be_named_exactly(host, monkeypatch, allowed, name):
    monkeypatch.setenv(fetching.VARIABLE, allowed)
    with pytest.raises(
        BadRequest, match="private address" if allowed == "all" else "does not name"
    ):
        asyncio.run(fetching.fetch(f"http://{name}:{host.server_port}/wine.png", "messages"))
    assert not host.asked


def test_which_addresses_are_public():
    """It only classifies texts, and connects to none of them."""
    private = (
        "10.1.2.3 192.168.0.1 100.64.0.1 224.0.0.1 fe80::1 fd00::1 64:ff9b::a01:203 2002:a01:203::"
    )
    assert not any(map(fetching.is_public, private.split()))
    assert all(map(fetching.is_public, ["11.22.33.44", "2a00::1"]))


def test_a_download_is_bounded_in_size_and_time(host, monkeypatch):
    monkeypatch.setenv(fetching.VARIABLE, "127.0.0.1")
    monkeypatch.setattr(fetching, "MAX_BYTES", 100)
    with pytest.raises(TooLarge):
        asyncio.run(fetching.fetch(f"{host.url}/wine.png", "messages"))
    monkeypatch.setattr(fetching, "SECONDS", 0.1)
    with pytest.raises(BadRequest, match="did not arrive"):
        asyncio.run(fetching.fetch(f"{host.url}/slow", "messages"))


def test_a_thin_image_is_refused_before_the_model_enlarges_it(client):
    url = f"data:image/png;base64,{encoded(Image.new('RGB', (1500, 1)))}"
    chat = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]
    with pytest.raises(openai.BadRequestError, match="50-fold"):
        client.chat.completions.create(model="llava", messages=chat)
