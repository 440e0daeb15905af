"""Language models behind Triton's gRPC client."""

import numpy as np
import pytest
import tritonclient.grpc as triton

from tests import language_models
from tests.grpc_clients import inputs, streaming, text
from tests.server import on_both_servers, wait_for

GREEDY = {"max_tokens": 300, "temperature": 0, "ignore_eos": True}


def said(result):
    return result.as_numpy("text_output")[0].decode()


def until_final(reply):
    results = [reply()]
    while not results[-1].get_response().parameters["triton_final_response"].bool_param:
        results.append(reply())
    return results


def test_a_stream_and_one_call_say_what_the_generate_route_says(texts):
    route = "/v2/models/babbler/generate"
    expected = texts.http.post(route, json={"text_input": "a", **GREEDY}).json()["text_output"]
    prompt = inputs(text_input=text("a"))
    with streaming(texts) as (client, reply):
        client.async_stream_infer("babbler", prompt, request_id="mine", parameters=GREEDY)
        results = until_final(reply)
        assert "".join(map(said, results)) == expected and len(results) > 1
        assert {each.get_response().id for each in results} == {"mine"}
        assert said(client.infer("babbler", prompt, parameters=GREEDY)) == expected

        whole = inputs(
            text_input=text("a"),
            stream=np.array([False]),
            exclude_input_in_output=np.array([False]),
            max_tokens=np.int32([[300]]),
            sampling_parameters=text('{"temperature": 0, "ignore_eos": true}'),
        )
        client.async_stream_infer("babbler", whole, enable_empty_final_response=True)
        assert [said(each) for each in until_final(reply)] == ["a" + expected]


@pytest.mark.parametrize(
    ("tensors", "reason"),
    [
        ({"prompt": text("a")}, "no parameter 'prompt'"),
        ({"text_input": text("a", "b")}, "has 2 values"),
        ({"text_input": np.array([b"\xff"], object)}, "not UTF-8"),
        ({"text_input": text("a"), "sampling_parameters": text("[]")}, "a JSON object"),
        ({"text_input": text("a"), "temperature": np.float32([9])}, "'temperature' is not valid"),
    ],
)
def test_a_bad_request_says_why_and_the_stream_goes_on(texts, tensors, reason):
    with streaming(texts) as (client, reply):
        with pytest.raises(triton.InferenceServerException, match=f"INVALID_ARGUMENT.*{reason}"):
            client.infer("babbler", inputs(**tensors))
        client.async_stream_infer("babbler", inputs(**tensors))
        assert reason in reply().message()
        client.async_stream_infer(
            "parrot", inputs(text_input=text("[hello]")), parameters={"top_k": 1}
        )
        assert "".join(map(said, until_final(reply))) == "Hello, world!"


def test_an_id_is_as_short_as_on_the_generate_route(texts):
    with streaming(texts) as (client, reply):
        client.async_stream_infer("babbler", inputs(text_input=text("a")), request_id="x" * 1001)
        assert "'id' is not valid" in reply().message()


@pytest.mark.full
@on_both_servers
def test_cancelling_stops_the_generation(texts, name, tmp_path):
    texts.serve(name, [language_models.babbler(tmp_path / "m.gguf", context=10**7)])
    prompt, endless = inputs(text_input=text("a")), {"ignore_eos": True}

    def running(count):
        return lambda: texts.metric("vinoteca_running_sequences", name=name) == count

    with streaming(texts) as (client, reply):
        client.async_stream_infer(name, prompt, parameters=endless)
        call = client.async_infer(name, prompt, lambda result, error: None, parameters=endless)
        assert said(reply())
        wait_for(running(2))
        call.cancel()
        wait_for(running(1))
    wait_for(running(0))
    assert texts.metric("ovms_current_requests", name=name) == 0
    assert "Traceback" not in texts.log
    texts.api.delete(f"models/{name}/")
