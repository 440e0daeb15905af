"""Secrets and prompts stay out of the log, at its fullest level and when things fail."""

import socket

import pytest

from tests.grpc_clients import inputs, text, triton
from tests.hub import TOKEN
from tests.server import KEY, PASSWORD, tensor

pytestmark = pytest.mark.xdist_group("access")

PROMPT, WRONG = "a-private-prompt", "a-mistyped-secret"


def test_no_prompt_is_logged(guarded):
    chat = {"model": "babbler", "messages": [{"role": "user", "content": PROMPT}], "max_tokens": 2}

    def schema(**content):
        return {"response_format": {"type": "json_schema", "json_schema": {"schema": content}}}

    requests = [
        (200, "/v1/chat/completions", chat),
        (200, "/v1/chat/completions", chat | {"stream": True, "stop": PROMPT}),
        (200, "/v1/chat/completions", chat | schema(const=PROMPT)),
        (200, "/v2/models/babbler/generate", {"text_input": PROMPT, "max_tokens": 2}),
        (200, "/v1/tokenize", {"model": "babbler", "text": PROMPT}),
        (400, "/v1/chat/completions", chat | {"chat_template_kwargs": {"refuse": True}}),
        (400, "/v1/chat/completions", chat | schema(type="string", pattern=f"({PROMPT}")),
        (400, "/v1/chat/completions", chat | {"temperature": PROMPT}),
        (400, "/v1/completions", {"model": "babbler", "prompt": PROMPT * 1000}),
        (400, "/v1/classify", {"model": "m", "images": [PROMPT]}),
        (400, "/v2/models/m/infer", {"inputs": [tensor("x", [PROMPT])]}),
        (404, "/v1/embeddings", {"model": "absent", "input": PROMPT}),
    ]
    for status, path, body in requests:
        reply = guarded.api.post(guarded.url + path, json=body)
        assert reply.status_code == status, reply.text
    assert guarded.api.post(f"{guarded.url}/v1/completions", content=PROMPT).status_code == 400
    with triton.InferenceServerClient(guarded.grpc_address) as client:
        key, asked = {"authorization": f"Bearer {KEY}"}, inputs(text_input=text(PROMPT))
        client.infer("babbler", asked, headers=key, parameters={"max_tokens": 2})
        with pytest.raises(triton.InferenceServerException):
            client.infer("m", asked, headers=key)
    assert "Loaded 'babbler'" in guarded.log and PROMPT not in guarded.log


def test_no_key_password_or_token_is_logged(guarded, admin):
    made = admin.post("/api/keys/", json={"name": "logged", "scopes": ["read"]}).json()["key"]
    token = admin.post("/api/models/m/token/").json()["token"]
    for secret in (made, token, WRONG):
        for path in ("/v2/models/absent/infer", "/api/keys/", "/admin/"):
            assert not guarded.http.post(
                path, headers={"authorization": f"Bearer {secret}"}
            ).is_success
    form = {"username": WRONG, "password": WRONG}
    assert guarded.http.post("/admin/login/", data=form).status_code == 403  # With no CSRF token.
    with pytest.raises(AssertionError):
        guarded.log_in(WRONG, username=WRONG)
    assert admin.post("/api/users/", json=form | {"groups": ["absent"]}).status_code == 400
    assert guarded.api.post("pulls/", json={"source": "team/absent"}).status_code == 400
    with socket.create_connection(("127.0.0.1", guarded.port)) as raw:
        raw.sendall(f"GET /v2 HTTP/1.1\r\nAuthorization: Bearer {WRONG}\0\r\n\r\n".encode())
        assert b" 400 " in raw.recv(100)

    log, jobs = guarded.log, guarded.api.get("jobs/").text
    assert "m version 1 is imported" in log  # With the hub's token.
    for secret in (KEY, PASSWORD, TOKEN, WRONG, made, token, *admin.cookies.values()):
        assert secret not in log + jobs
