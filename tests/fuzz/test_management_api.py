"""A running server's management API, under Schemathesis and with bodies that are nearly right."""

import json
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import models
from tests.fuzz.strategies import TIMES, examples, spoiled_json
from tests.hub import Hub
from tests.ovms import files
from tests.server import KEY as MANAGE_KEY
from tests.server import Server, environment

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("fuzz-api")]

HERE = Path(__file__).parent
SECONDS = 12 * TIMES


@pytest.fixture(scope="module")
def admin(tmp_path_factory):
    root = tmp_path_factory.mktemp("api")
    with Server(root / "data") as first:
        first.serve("kept", models.save(models.adder(1), root))
    with closing(Hub()) as hub:
        hub.publish("team/linear", models.linear_onnx(root / "hub/model.onnx").parent)
        variables = {"HF_ENDPOINT": hub.url, "HF_HOME": str(root / "home"), "HF_TOKEN": ""}
        variables["no_proxy"] = "*"
        # With a worker, every invented batch size would be compiled and run.
        with Server(root / "data", "--no_worker", **variables) as server:
            with closing(server.log_in()) as client:
                client.timeout = 120
                yield client
            assert "Traceback" not in server.log


PIPELINE = files.pipeline(files.node("n", "kept", keys={"version": 1}, x="request.x"), y="n.y")
KEY = {"name": "k", "scopes": ["read"], "models": ["kept"], "expires_at": "9999-12-31T23:00:00Z"}
SETTINGS = {"shape": {"x": "(1,4)"}, "plugin_config": {"NUM_STREAMS": 1}, "batch_wait_ms": 0.5}
CALLS = [
    ("POST", "tunings/", {"model": "kept", "goal": "throughput", "p99_ms": 1.5, "shape": "(1,4)"}),
    ("POST", "models/", {"name": "team/new", "description": "a", **SETTINGS}),
    ("PATCH", "models/team/new/", {"model_version_policy": {"specific": {"versions": [1]}}}),
    ("PATCH", "models/team/new/", {"nireq": 1, "mean": "1", "aliases": {}, **SETTINGS}),
    ("PATCH", "models/kept/versions/1/", {"notes": "a", "tags": {"k": "v"}, "metrics": {"m": 0.5}}),
    ("PUT", "models/kept/aliases/canary/", {"versions": {"1": 90, "2": 0}}),
    ("PUT", "pipelines/line/", PIPELINE),
    ("POST", "pulls/", {"source": "team/linear", "revision": "main", "file": "model.onnx"}),
    ("POST", "keys/", KEY),
    ("POST", "users/", {"username": "u", "password": "long and rare", "groups": ["viewer"]}),
    ("PATCH", "users/2/", {"username": "v", "groups": ["operator"], "is_active": True}),
]


@pytest.fixture(scope="module")
def stocked(admin):
    for method, route, body in CALLS:
        response = admin.request(method, f"/api/{route}", json=body)
        assert response.is_success, response.text
    return admin


@examples(100)
@given(st.sampled_from(CALLS), st.data())
def test_a_spoiled_body_is_taken_or_refused_in_our_words(stocked, call, data):
    method, route, body = call
    content, headers = data.draw(spoiled_json(body)), {"Content-Type": "application/json"}
    response = stocked.request(method, f"/api/{route}", content=content, headers=headers)
    assert response.status_code < 500
    assert response.is_success or (response.json()["error"] and response.json()["code"])


@pytest.mark.parametrize(
    "parameter", ["charset=hex", "charset=idna", "charset*=none''%41", "a*=x; a*0=y"]
)
def test_a_charset_that_is_none_is_refused(admin, parameter):
    headers = {"Content-Type": f"application/json; {parameter}"}
    response = admin.get("/api/models/?limit=%31", headers=headers)
    assert response.status_code == 415 and "charset" in response.json()["error"]


@pytest.mark.parametrize("path", ["/api/models/kept/versions/", "/admin/login/"])
@pytest.mark.parametrize("parameter", ["filename*=a; filename*0=b", "filename*=none''%41"])
def test_a_part_whose_header_cannot_be_read_is_refused(admin, path, parameter):
    body = f'--b\r\nContent-Disposition: form-data; name="files"; {parameter}\r\n\r\n1\r\n--b--\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    for key in ({}, {"Authorization": f"Bearer {MANAGE_KEY}"}):
        assert admin.post(path, content=body, headers=headers | key).status_code in (200, 400)


def test_schemathesis_finds_no_fault(stocked, tmp_path):
    schema = stocked.get("/api/schema/?format=json").json()
    (tmp_path / "schema.json").write_text(json.dumps(schema))
    cookies = "; ".join(f"{name}={value}" for name, value in stocked.cookies.items())
    checks = "not_a_server_error,content_type_conformance,response_schema_conformance"
    done = subprocess.run(
        [
            *(HERE.parents[1] / ".cache/clients/bin/schemathesis", "run", "schema.json"),
            *("--url", str(stocked.base_url), "--max-redirects", "0", "--request-timeout", "60"),
            *("-H", f"Cookie: {cookies}", "-H", f"X-CSRFToken: {stocked.headers['X-CSRFToken']}"),
            *("--generation-with-security-parameters", "false", "--suppress-health-check", "all"),
            *("--checks", f"{checks},refused_in_our_form", "--max-time", str(SECONDS)),
            *(("--seed", "1") if TIMES == 1 else ()),
        ],
        capture_output=True,
        encoding="utf-8",
        timeout=SECONDS + 120,
        cwd=tmp_path,
        env=environment(no_proxy="*", SCHEMATHESIS_HOOKS=str(HERE / "schemathesis_hooks.py")),
    )
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    # The login has lasted, and what was made can be shown.
    for path in ("models", "keys", "users", "tunings", "jobs", "history"):
        assert stocked.get(f"/api/{path}/?limit=1000").status_code == 200
