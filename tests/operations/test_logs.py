import json
import logging
import re
import subprocess
import sys

import pytest

from inference import request_ids
from tests.grpc_clients import message, stub_for
from tests.server import environment, tensor, wait_for
from vinoteca import logs

X = tensor("x", [[0]])


def lines(server):
    return [json.loads(line) for line in server.log.splitlines() if line.startswith("{")]


@pytest.mark.parametrize("path", ["/v2/health/live", "/v3/nothing", "/api/models/?q=private"])
def test_a_reply_and_its_line_in_the_log_share_an_id(tight, path):
    ids = {tight.http.get(path).headers["X-Request-Id"] for _ in range(2)}
    assert len(ids) == 2
    for line in wait_for(lambda: [each for each in lines(tight) if each.get("request_id") in ids]):
        assert line["message"].startswith(f"GET '{path.partition('?')[0]}' ")
    assert "private" not in tight.log


@pytest.mark.parametrize(
    ("given", "kept"), [("trace-7", True), ('a "b"', False), ("a" * 129, False)]
)
def test_a_callers_id_is_kept_if_it_is_harmless(tight, given, kept):
    response = tight.infer("m", X, headers={"X-Request-Id": given})
    assert (response.headers["X-Request-Id"] == given) is kept


def test_a_failed_grpc_call_has_its_id(tight):
    with stub_for(tight) as stub:
        call = stub.ModelInfer.future(message("nothing"), metadata=[("x-request-id", "trace-8")])
        assert ("x-request-id", "trace-8") in call.exception().trailing_metadata()


def test_every_process_logs_in_json(tight):
    greeting = re.compile(r"\nVinoteca .*?\n\n", re.DOTALL)  # It goes to stdout, and is no log.
    assert all(line.startswith("{") for line in greeting.sub("", tight.log).splitlines())
    assert len({line["pid"] for line in lines(tight) if line["level"] == "INFO"}) > 1


def test_a_traceback_stays_with_its_request():
    token = request_ids.current.set(b"trace-9")
    failure = (ValueError, ValueError("two\nlines"), None)
    record = logging.LogRecord("inference", logging.ERROR, "", 0, "In %s", ("here",), failure)
    text, fields = logs.Text().format(record), json.loads(logs.Json().format(record))
    request_ids.current.reset(token)
    assert re.fullmatch(r"\S+ \S+ ERROR \[trace-9\] In here\nValueError: two\nlines", text)
    assert (fields["request_id"], fields["traceback"]) == ("trace-9", "ValueError: two\nlines")


def test_the_log_file_is_utf_8_though_openvino_changes_the_locale(tmp_path):
    log = tmp_path / "log"
    script = (
        "import django, locale, logging; locale.setlocale(locale.LC_ALL, 'C'); django.setup();"
        "logging.getLogger('inference').warning('ros\\xe9')"
    )
    variables = environment(
        DJANGO_SETTINGS_MODULE="vinoteca.settings",
        VINOTECA_DATA_DIR=str(tmp_path),
        VINOTECA_LOG_PATH=str(log),
        PYTHONUTF8="0",
    )
    subprocess.run([sys.executable, "-c", script], env=variables, check=True)
    assert "rosé" in log.read_text("utf-8")
