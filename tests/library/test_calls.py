import asyncio
import queue
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor, wait

import httpx
import numpy as np
import pytest

import vinoteca
from inference.engine.datatypes import DTYPES
from inference.engine.runtime import ops, ov
from tests import models
from tests.engine.test_devices import require
from tests.library.conftest import WIDE
from tests.ovms import files
from tests.server import wait_for
from vinoteca import ModelState, Server, ServingError

ROW = np.float32([[1, 2, 3, 4]])
LONG = np.arange(WIDE, dtype=np.float32).reshape(1, -1)


def test_it_describes_itself_and_its_models(library):
    assert library.live and library.ready
    about = library.metadata()
    assert (about.version, about.openvino_version) == (vinoteca.__version__, ov.get_version())
    model = library.model_metadata("described")
    (x,) = model.inputs
    assert (x.name, x.datatype, x.dtype) == ("x", "FP32", np.float32)
    assert (x.shape, x.min_shape, x.max_shape) == ((-1, 4), (1, 4), (8, 4))
    assert model.rt_info == {"model_info": {"labels": "cat dog"}}
    assert library.model_metadata("add", 1).versions == (1, 2)
    assert library.model_metadata("add").inputs[0].max_shape == (-1, 4)
    assert library.model_metadata("p").kind == "pipeline"


def test_a_state_says_why_a_version_failed(library):
    assert library.model_state("add") == ModelState(version=2, state="AVAILABLE", error="")
    assert library.model_state("add", 1).version == 1
    failed = library.model_state("broken")
    assert failed.state == "LOADING" and "could not read 'model.onnx'" in failed.error
    with pytest.raises(ServingError, match="no model named") as raised:
        library.model_state("nothing")
    assert (raised.value.code, raised.value.status) == ("model_not_found", 404)


def test_lists_and_texts_take_the_models_types(library):
    result = library.infer("add", {"x": [[1, 2, 3, 4.5]]}, outputs="y")
    assert (result.model_name, result.model_version) == ("add", 2)
    assert result["y"].tolist() == [[3, 4, 5, 6.5]]
    specs = library.model_metadata("echo").inputs
    inputs = {spec.name: np.ones((1, 1), spec.dtype) for spec in specs} | {"UINT8": [[7]]}
    for texts in ([["é", "b"]], np.array([["é", "b"]]), [["é".encode(), b"b"]]):
        result = library.infer("echo", inputs | {"BYTES": texts})
        assert result["BYTES"].tolist() == [["é".encode(), b"b"]]
        assert result["UINT8"].tolist() == [[7]]


def test_a_list_is_read_as_exactly_as_json(library):
    specs = library.model_metadata("echo").inputs
    ones = {spec.name: [["a"]] if spec.datatype == "BYTES" else [[1]] for spec in specs}
    given = {"UINT64": [[2**64 - 1, 1]], "INT32": [[3.0, np.int8(4)]], "FP32": [ROW[0], ROW[0]]}
    result = library.infer("echo", ones | given)
    for name, values in given.items():
        assert result[name].tolist() == np.array(values, object).tolist()
    for name, value in (("FP16", 1e6), ("FP32", 1e300), ("INT32", 1.5), ("UINT8", 256)):
        with pytest.raises(ServingError, match=f"not a valid {name}"):
            library.infer("echo", ones | {name: [[value]]})


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"inputs": ROW}, "inputs must map names"),
        ({"inputs": {0: ROW}}, "not by 0"),
        ({"model": None}, "not by None"),
        ({"outputs": [0]}, "not by 0"),
        ({"outputs": ROW}, "outputs must list names"),
        ({"parameters": [1]}, "parameters must be a mapping"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(library, arguments, words):
    with pytest.raises(ServingError, match=words):
        library.infer(**{"model": "add", "inputs": {"x": ROW}} | arguments)


def test_a_dict_may_be_refilled_once_it_is_submitted(library):
    inputs, futures = {}, []
    for number in range(20):
        inputs["x"] = ROW * number
        futures.append(library.submit("add", inputs))
    assert [each.result()["y"][0, 0] for each in futures] == list(range(2, 22))


def test_an_openvino_tensor_may_be_input_and_buffer_at_once(tmp_path):
    graph = models.unary(lambda x: ops.transpose(x, np.int64([1, 0])), (64, 64))
    square = np.arange(64 * 64, dtype=np.float32).reshape(64, 64)
    both = ov.Tensor(square.copy())
    with Server(model_path=files.put(tmp_path / "m", graph)) as server:
        server.infer("m", {"x": both}, outputs={"y": both})
    np.testing.assert_array_equal(both.data, square.T)


@pytest.mark.parametrize("value", [[[1, 2], [3]], None, {"a": 1}, [[None] * 4], [], 1j * ROW])
def test_what_is_no_tensor_is_refused(library, value):
    with pytest.raises(ServingError, match="Input 'x'") as raised:
        library.infer("add", {"x": value})
    assert raised.value.code == "invalid_input"


def test_an_input_and_a_buffer_are_used_where_they_lie(library):
    buffer, memory = np.zeros_like(LONG), LONG.copy()
    library.infer("wide", {"x": memory}, outputs={"y": buffer})
    tracemalloc.start()
    result = library.infer("wide", {"x": memory}, outputs={"y": buffer})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result["y"] is buffer and peak < LONG.nbytes / 2
    np.testing.assert_array_equal(buffer, LONG + 1)
    np.testing.assert_array_equal(memory, LONG)


def test_a_result_outlives_later_requests_and_its_input(library):
    for model, x in (("wide", LONG), ("same", LONG[0]), ("add", np.ones((WIDE, 4), np.float32))):
        given = x.copy()
        (first,) = library.infer(model, {"x": given}).values()
        expected = first.copy()
        given += 5
        library.infer(model, {"x": given})
        np.testing.assert_array_equal(first, expected)


@pytest.mark.parametrize("datatype", ["FP32", "FP16", "INT64", "UINT8"])
@pytest.mark.parametrize("shape", [[2, 4], [-1, 4]], ids=["static", "dynamic"])
def test_memory_that_was_lent_is_never_touched_again(tmp_path, shape, datatype):
    x = models.parameter("x", shape, datatype)
    graph = models.build([x], y=ops.add(x, x), flat=ops.reshape(x, np.int64([-1]), False))
    random, kept = np.random.default_rng(0), []
    with Server(model_path=files.put(tmp_path / "m", graph), settings={"nireq": 2}) as server:
        for acquire, queued, rows in random.integers(0, [2, 2, 4], (60, 3)):
            given = random.integers(0, 99, (max(shape[0], 0) or rows, 4)).astype(DTYPES[datatype])
            buffers = {"y": np.empty_like(given) if acquire else None, "flat": None}
            kept.append((given, given.copy()))
            future = queued and server.submit("m", {"x": given}, outputs=buffers)
            result = future.result() if future else server.infer("m", {"x": given}, outputs=buffers)
            kept += (result["y"], given * 2), (result["flat"], given.flatten())
    for array, expected in kept:
        np.testing.assert_array_equal(array, expected)


def test_any_memory_layout_gives_the_same_answer(library):
    frozen = LONG.copy()
    frozen.flags.writeable = False
    unaligned = np.frombuffer(bytearray(b"\0" + LONG.tobytes()), np.float32, offset=1)
    for x in (frozen, unaligned, np.repeat(LONG, 2, axis=1)[:, ::2]):
        strided = np.zeros((1, 2 * WIDE), np.float32)[:, ::2]
        library.infer("wide", {"x": x}, outputs={"y": strided})
        np.testing.assert_array_equal(strided, LONG + 1)
    both = LONG.copy()
    library.infer("wide", {"x": both}, outputs={"y": both})
    np.testing.assert_array_equal(both, LONG + 1)


@pytest.mark.parametrize(("model", "amount"), [("add", 2), ("p", 4)])
@pytest.mark.parametrize("wrap", [lambda array: array, ov.Tensor])
def test_buffers_and_openvino_tensors_work_on_every_path(library, model, amount, wrap):
    for call in (library.infer, lambda *a, **k: library.submit(*a, **k).result()):
        buffer = wrap(np.zeros_like(ROW))
        assert call(model, {"x": wrap(ROW)}, outputs={"y": buffer})["y"] is buffer
        assert np.asarray(buffer.data).tolist() == (ROW + amount).tolist()


@pytest.mark.parametrize(
    "buffer",
    [
        np.zeros((2, 4), np.float32),
        np.zeros((1, 4)),
        np.broadcast_to(ROW, (1, 4)),
        [0],
        ov.Tensor(np.zeros((1, 4), np.int32)),
    ],
)
def test_a_buffer_that_does_not_suit_is_refused_and_harms_nothing(library, buffer):
    with pytest.raises(ServingError, match="for 'y'"):
        library.infer("add", {"x": ROW}, outputs={"y": buffer})
    assert library.infer("add", {"x": ROW})["y"].tolist() == (ROW + 2).tolist()


def test_the_cpu_has_no_context(library):
    with pytest.raises(ServingError, match="runs on CPU"):
        library.device_context("add")
    with pytest.raises(ServingError, match="is a pipeline"):
        library.device_context("p")


@pytest.mark.accelerator
def test_tensors_stay_on_a_gpu(tmp_path):
    require("GPU")
    folder = files.put(tmp_path / "add", models.adder(1, (1, 4)))
    with Server(model_path=folder, settings={"target_device": "GPU"}) as server:
        context = server.device_context("add")
        x, y = (context.create_tensor(ov.Type.f32, ov.Shape([1, 4]), {}) for _ in range(2))
        x.copy_from(ov.Tensor(ROW))
        server.infer("add", {"x": x}, outputs={"y": y})
        assert server.infer("add", {"x": y})["y"].tolist() == (ROW + 2).tolist()


def test_many_threads_each_get_their_own_answers(library):
    def work(number):
        for turn in range(100):
            x = np.full((1 + turn % 3, 4), number * 1000 + turn, np.float32)
            if turn % 5:
                np.testing.assert_array_equal(library.infer("add", {"x": x})["y"], x + 2)
            else:
                future = library.submit("wide", {"x": LONG + number})
                np.testing.assert_array_equal(library.infer("wide", {"x": LONG})["y"], LONG + 1)
                np.testing.assert_array_equal(future.result(30)["y"], LONG + number + 1)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(8)))


def test_a_callback_gets_results_and_errors_and_may_call_again(library):
    seen = queue.Queue()

    def again(future):
        seen.put(future.exception() or library.infer("p", {"x": future.result()["y"]})["y"])

    library.submit("add", {"x": ROW}, callback=lambda future: 1 / 0)
    library.submit("add", {"x": ROW}, callback=again)
    assert seen.get(timeout=30).tolist() == (ROW + 6).tolist()
    library.submit("nothing", {"x": ROW}, callback=again)
    assert seen.get(timeout=30).code == "model_not_found"


def test_what_is_added_to_a_future_runs_where_callbacks_do(library):
    threads, slow = queue.Queue(), library.submit("slow", {"x": ROW})
    slow.add_done_callback(lambda _: threads.put(threading.current_thread().name))
    assert slow.cancel() and slow.cancelled() and wait([slow], 30).done
    assert threads.get(timeout=30) == "vinoteca-callback"


def test_calls_are_counted_in_the_metrics(library):
    library.infer("described", {"x": ROW})
    library.submit("described", {"x": ROW}).result()
    page = httpx.get(f"http://127.0.0.1:{library.rest_port}/metrics", trust_env=False).text
    (line,) = (
        each
        for each in page.splitlines()
        if each.startswith("ovms_requests_success") and '"Python"' in each and "described" in each
    )
    assert float(line.split()[-1]) == 2


def test_text_streams_as_rest_gives_it(library):
    options = {"max_tokens": 20, "temperature": 0, "ignore_eos": True}
    url, body = f"http://127.0.0.1:{library.rest_port}/v1", {"model": "babbler", **options}
    stream = library.generate("babbler", "Hello", **options)
    pieces = list(stream)
    whole = httpx.post(
        f"{url}/completions", json=body | {"prompt": "Hello"}, trust_env=False
    ).json()
    assert len(pieces) > 1 and "".join(pieces) == whole["choices"][0]["text"]
    assert (stream.finish_reason, stream.completion_tokens) == ("length", 20)
    assert stream.prompt_tokens == whole["usage"]["prompt_tokens"]

    async def read(messages):
        return "".join([piece async for piece in library.generate("babbler", messages, **options)])

    body["messages"] = [{"role": "user", "content": "Hello"}]
    chat = httpx.post(f"{url}/chat/completions", json=body, trust_env=False).json()
    assert asyncio.run(read(body["messages"])) == chat["choices"][0]["message"]["content"]


@pytest.mark.parametrize(
    ("model", "prompt", "options", "code"),
    [
        ("add", "a", {}, "wrong_model_kind"),
        ("babbler", "a", {"warmth": 1}, "invalid_request"),
        ("babbler", "a", {"n": 2}, "invalid_request"),
        ("babbler", [], {}, "invalid_request"),
        ("babbler", "\ud800", {}, "invalid_request"),
        ("babbler", "a " * 5000, {}, "context_length_exceeded"),
    ],
    ids=range(6),
)
def test_a_bad_prompt_fails_before_the_first_piece(library, model, prompt, options, code):
    with pytest.raises(ServingError) as raised:
        library.generate(model, prompt, **options)
    assert raised.value.code == code


def test_a_stream_that_is_closed_or_dropped_stops_the_model(library):
    model = library._parts.pool.catalogue.find("babbler")
    generated = library._parts.plane.metrics.calls["KServe", "Stream", "babbler", 1, "Python"]
    for leave in (lambda stream: stream.close(), lambda stream: None):
        before = generated.hang_ups
        leave(library.generate("babbler", "a", max_tokens=1000, ignore_eos=True))
        wait_for(lambda: model.idle and generated.hang_ups == before + 1)  # noqa: B023
    stream = library.generate("babbler", "a", max_tokens=1000, ignore_eos=True)
    (reader := threading.Thread(target=list, args=[stream])).start()
    stream.close()
    reader.join(30)
    assert not reader.is_alive()
