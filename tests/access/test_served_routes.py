"""Walks the inference routes, gRPC's methods and the WebSockets as every kind of caller."""

import ast
import re
from pathlib import Path

import grpc
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from inference import protocols
from inference.protocols.openai.routes import ENDPOINTS
from inference.protocols.router import PROTOCOLS
from inference.protocols.routing import Route
from registry.admin.boards import BOARDS
from tests.access import table
from tests.access.conftest import PUBLIC_URL
from tests.grpc_clients import channel
from tests.protocols.replica import services
from tests.server import KEY, PASSWORD, wait_for

pytestmark = pytest.mark.xdist_group("access")


def cookie(client):
    return {"cookie": f"vinoteca_session={client.cookies['vinoteca_session']}"}


@pytest.fixture(scope="module")
def callers(guarded, admin):
    """Each caller's name and headers, in turn. One user joins each group, as logins are slow."""

    def key(name, **fields):
        return admin.post("/api/keys/", json={"name": name, **fields}).json()["key"]

    secrets = {scope: key(scope, scopes=[scope]) for scope in table.SCOPES}
    secrets["limited"] = key("limited", scopes=["manage"], models=["other"])
    keys = {name: {"authorization": f"Bearer {secret}"} for name, secret in secrets.items()}
    wait_for(lambda: guarded.http.get("/v2", headers=keys["limited"]).is_success)
    user = admin.post("/api/users/", json={"username": "walker", "password": PASSWORD}).json()
    login = cookie(guarded.log_in(username="walker"))

    def each(model="m"):
        token = admin.post(f"/api/models/{model}/token/").json()["token"]
        yield "nobody", {}
        yield "unknown key", {"authorization": "Bearer unknown"}
        yield "token", {"authorization": f"Bearer {token}"}
        yield from keys.items()
        for name in table.LOGINS:
            groups = [name] if name in table.GROUPS else []
            admin.patch(f"/api/users/{user['id']}/", json={"groups": groups}).raise_for_status()
            yield name, login

    return each


def walk(routes, callers, lets_in):
    found = {route: set() for route in routes}
    for name, headers in callers:
        for route in routes:
            if lets_in(route, headers):
                found[route].add(name)
    return found


def test_the_table_has_every_inference_route():
    """These are matched by patterns, so it looks for each path and each word of a pattern."""
    paths = {route.split()[1] for route in table.INFERENCE}
    words = set(re.findall(r"\w+", " ".join(paths)))
    texts = {
        node.value.replace("{name}", "m")
        for file in Path(protocols.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.Constant) and re.fullmatch(r"\S*[/|]\S*", str(node.value))
        if isinstance(node.value, str) and "type.googleapis.com" not in node.value
    }
    others = (
        "audio/",
        "data:",
        "multipart/",
        "application/",
        "(?<!",
    )  # Media types, and the ends of sentences.
    texts = {text for text in texts if not text.startswith(others)}
    texts |= {f"/v1/{route}" for route in ENDPOINTS}
    whole = {text for text in texts if re.fullmatch(r"/(v\d|metrics)(/\w+)*", text)}
    assert whole - {"/v1", "/v1/v1/messages"} <= paths  # These are only prefixes.
    assert set(re.findall(r"[a-z_]{3,}|v\d", " ".join(texts))) <= words
    for route in (each for routes in PROTOCOLS for each in routes(services())):
        if isinstance(route, Route):
            assert any(re.fullmatch(route.pattern, path) for path in paths), route.pattern


def test_every_inference_route_lets_in_just_whom_the_table_says(guarded, callers):
    def lets_in(route, headers):
        method, path = route.split()
        body = {"model": "m"} if method == "POST" else None
        form = {"model": (None, "m")} if "/audio/trans" in path else None
        reply = guarded.http.request(method, path, json=body, files=form, headers=headers)
        assert reply.status_code not in (405, 500), reply.text
        assert ("www-authenticate" in reply.headers) == (reply.status_code == 401)
        return reply.status_code not in (401, 403) and "route_not_found" not in reply.text

    assert walk(table.INFERENCE, callers(), lets_in) == table.INFERENCE


@pytest.mark.parametrize("model", ["m", "babbler"])  # Text takes a way of its own.
def test_every_grpc_method_lets_in_just_whom_the_table_says(guarded, callers, model):
    def lets_in(route, headers):
        method = methods[route]
        name = "absent" if route.endswith("Unload") else model
        named = set(method.input_type.fields_by_name) & {"name", "model_name"}
        request = GetMessageClass(method.input_type)(**dict.fromkeys(named, name))
        # On the wire, every call is a stream each way.
        call = opened.stream_stream(f"/{method.containing_service.full_name}/{method.name}")
        replies = call(iter([request.SerializeToString()]), metadata=[*headers.items()], timeout=60)
        try:
            # A stream refuses one request in a reply. Another call has its status at its end.
            return b"forbidden" not in (
                next(replies) if method.server_streaming else b"".join(replies)
            )
        except grpc.RpcError as error:
            assert error.code().name not in ("INTERNAL", "UNAVAILABLE", "UNKNOWN"), error
            return error.code().name not in ("UNAUTHENTICATED", "PERMISSION_DENIED")
        finally:
            replies.cancel()

    with channel(guarded.grpc_address) as opened:
        offered = ProtoReflectionDescriptorDatabase(opened)
        services = map(DescriptorPool(offered).FindServiceByName, offered.get_services())
        methods = {f"{each.name}.{one.name}": one for each in services for one in each.methods}
        assert walk(methods, callers(model), lets_in) == table.GRPC


def listen(server, board, headers, origin):
    url = f"ws://127.0.0.1:{server.port}/admin/live/{board}/1/"
    return connect(url, origin=origin, additional_headers=headers, proxy=None)


def test_every_websocket_lets_in_just_whom_the_table_says(guarded, callers):
    def lets_in(board, headers):
        with listen(guarded, board, headers, guarded.url) as feed:
            try:
                return bool(feed.recv(60))
            except ConnectionClosed as closed:
                return {4403: False, 4404: True}[closed.rcvd.code]  # There is no tuning.

    assert walk(BOARDS, callers(), lets_in) == table.WEBSOCKETS


def test_a_websocket_opens_only_from_our_own_pages(guarded, admin):
    for origin in (guarded.url, PUBLIC_URL):
        with listen(guarded, "dashboard", cookie(admin), origin) as feed:
            assert "Models serving" in feed.recv(60)
    # Browsers send our cookies from another port, and from a subdomain.
    foreign = ["http://127.0.0.1:1", "http://a.models.example", f"{PUBLIC_URL}.other.example"]
    for origin in (None, "null", f"{PUBLIC_URL}:81", *foreign):
        with pytest.raises(InvalidStatus, match="403"):
            listen(guarded, "dashboard", cookie(admin), origin)


def test_no_other_site_may_read_a_reply_by_default(guarded):
    origin = {"origin": "https://page.example", "authorization": f"Bearer {KEY}"}
    others = ["GET /api/models/", "GET /admin/login/", "GET /static/registry/admin.css"]
    for method, path in map(str.split, [*table.INFERENCE, *others]):
        asking = origin | {"access-control-request-method": method}
        for reply in (
            guarded.http.options(path, headers=asking),
            guarded.http.request(method, path, headers=origin),
        ):
            assert not [name for name in reply.headers if name.startswith("access-control-")], path


def test_a_probe_tells_only_a_key_why_it_fails(guarded):
    path = "/v2/models/m/versions/9/ready"
    assert guarded.http.get(path).json()["error"] == "The model is not ready."
    assert "Serving: 1" in guarded.api.get(guarded.url + path).json()["error"]


def test_a_keys_rate_holds_on_every_route_that_infers(guarded, admin):
    fields = {"name": "slow", "scopes": ["infer"], "requests_per_minute": 1}
    headers = {"x-api-key": admin.post("/api/keys/", json=fields).json()["key"]}  # As Anthropic's.
    wait_for(lambda: guarded.http.get("/v2", headers=headers).status_code == 200)
    guarded.http.post("/v1/messages", json={"model": "m"}, headers=headers)
    for route, callers in table.INFERENCE.items():
        if callers == table.INFER:
            reply = guarded.http.post(route.split()[1], json={"model": "m"}, headers=headers)
            assert reply.status_code == 429, route


def test_a_stored_response_is_only_for_the_key_that_made_it(guarded, admin):
    key = admin.post("/api/keys/", json={"name": "other", "scopes": ["manage"]}).json()["key"]
    other, url = {"authorization": f"Bearer {key}"}, f"{guarded.url}/v1/responses"
    wait_for(lambda: guarded.http.get("/v2", headers=other).status_code == 200)
    body = {"model": "babbler", "input": "hi", "max_output_tokens": 1}
    made = guarded.api.post(url, json=body).json()["id"]
    for headers, statuses in [(other, [404, 400, 404]), ({}, [200, 200, 200])]:
        replies = [
            guarded.api.get(f"{url}/{made}", headers=headers),
            guarded.api.post(url, json=body | {"previous_response_id": made}, headers=headers),
            guarded.api.delete(f"{url}/{made}", headers=headers),
        ]
        assert [reply.status_code for reply in replies] == statuses


def test_a_revoked_key_stops_working(guarded, admin):
    key = admin.post("/api/keys/", json={"name": "brief", "scopes": ["infer"]}).json()
    headers = {"authorization": f"Bearer {key['key']}"}
    wait_for(lambda: guarded.http.get("/v2", headers=headers).status_code == 200)
    admin.delete(f"/api/keys/{key['id']}/").raise_for_status()
    wait_for(lambda: guarded.http.get("/v2", headers=headers).status_code == 401)
