"""Switching tracing on and off, and what happens at a stop."""

import signal
import socket
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest

import vinoteca
from inference import tracing
from tests.server import Server, environment, tensor, wait_for
from tests.tracing.receiver import new_trace

ROW = np.ones((1, 4), np.float32)
NEVER = "3600000"  # As a delay between batches, it leaves all spans to the stop.


def test_nothing_of_opentelemetry_is_imported_when_it_is_off(adder):
    script = f"""
import sys, numpy, vinoteca
with vinoteca.Server(model_name="add", model_path={str(adder["model_path"])!r}) as server:
    server.infer("add", {{"x": numpy.ones((1, 4), "f")}})
    print(server._plane.tracer, [name for name in sys.modules if "opentelemetry" in name])
"""
    variables = environment(OTEL_SERVICE_NAME="not a switch")
    assert subprocess.check_output([sys.executable, "-c", script], env=variables) == b"None []\n"


@pytest.mark.parametrize(
    "variables",
    [
        {"EXPORTER_OTLP_ENDPOINT": " "},
        {"TRACES_EXPORTER": "console", "SDK_DISABLED": "TRUE"},
        {"TRACES_EXPORTER": "None", "EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1"},
    ],
)
def test_the_standard_ways_to_switch_it_off(otel, caplog, variables):
    otel(**variables)
    assert (tracing.start(), caplog.messages) == (None, [])


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"TRACES_EXPORTER": "zipkin"}, "OTEL_TRACES_EXPORTER has 'zipkin'; expected otlp"),
        ({"EXPORTER_OTLP_ENDPOINT": "127.0.0.1:1"}, "OTLP_ENDPOINT must start with http://"),
        (
            {"EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1", "EXPORTER_OTLP_PROTOCOL": "http/json"},
            "OTLP_PROTOCOL is 'http/json'; expected http/protobuf or grpc",
        ),
    ],
)
def test_a_bad_variable_is_named(otel, caplog, variables, cause):
    otel(**variables)
    assert tracing.start() is None
    [message] = caplog.messages
    assert cause in message


def test_without_the_extra_it_says_so_once_and_serves(otel, adder, collector, caplog, monkeypatch):
    otel(EXPORTER_OTLP_ENDPOINT=collector.url)
    monkeypatch.delitem(sys.modules, "inference.tracing.tracer", raising=False)
    monkeypatch.setitem(sys.modules, "opentelemetry", None)
    with vinoteca.Server(**adder) as server:
        assert server.infer("add", {"x": ROW})["y"].tolist() == [[2] * 4]
    [message] = [each for each in caplog.messages if "tracing" in each]
    assert "OTEL_EXPORTER_OTLP_ENDPOINT is set" in message and "'vinoteca[tracing]'" in message


def test_a_collector_that_never_answers_holds_up_neither_requests_nor_the_stop(otel, adder, caplog):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        otel(EXPORTER_OTLP_ENDPOINT=url, EXPORTER_OTLP_TIMEOUT="3600", BSP_SCHEDULE_DELAY="1")
        otel(BSP_MAX_QUEUE_SIZE="8", BSP_MAX_EXPORT_BATCH_SIZE="8")
        with vinoteca.Server(**adder) as server:
            server.submit("add", {"x": ROW}).result()
            exporting, _ = silent.accept()
            for _ in range(50):
                assert server.submit("add", {"x": ROW}).result()["y"].tolist() == [[2] * 4]
    exporting.close()
    assert "The collector did not take the last spans" in caplog.text
    assert caplog.text.count("Queue full") in (1, 2)  # The SDK repeats this every 20 s.


@pytest.mark.full
@pytest.mark.parametrize("flags", [["--server=daphne"], ["--replicas=2"]], ids=lambda f: f[0])
def test_a_server_sends_its_last_spans_when_it_stops(tmp_path, adder, collector, flags):
    variables = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
        "OTEL_BSP_SCHEDULE_DELAY": NEVER,
        "OTEL_SERVICE_NAME": "shop",
        "OTEL_RESOURCE_ATTRIBUTES": "team=search",
    }
    trace, headers = new_trace()
    flags = [*flags, *(f"--{name}={value}" for name, value in adder.items())]
    with Server(tmp_path / "data", *flags, **variables) as server:

        def answers():
            return server.infer("add", tensor("x", ROW.tolist()), headers=headers).is_success

        wait_for(answers)
        assert not collector.spans
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(60) == 0
    assert {"infer add", "queue", "inference"} <= {span.name for span in collector.of(trace)}
    expected = {"service.name": "shop", "team": "search", "service.version": version("vinoteca")}
    assert collector.resources[0].items() >= expected.items()
