"""What a new protocol gets from declaring its routes."""

import asyncio

import httpx
import pytest

from inference.engine.errors import BadRequest
from inference.protocols.consumer import TextResponse
from inference.protocols.http import Response
from inference.protocols.router import PROTOCOLS, Router
from inference.protocols.routing import GET, POST, Route
from inference.protocols.streams import EventFormat, Stream
from tests.protocols.replica import services

LINES = EventFormat(b"text/plain", lambda event: bytes(event) + b"\n", b"")


def toy_protocol(_):
    async def echo(request, word):
        return Response(word.encode())

    async def events():
        yield [b"one", b"two"]
        raise BadRequest("No more.")

    async def work(reply):
        return Stream(events(), LINES, ending=b"end")

    async def stream(request):
        await request.body(100)
        return TextResponse(work, request)

    return [Route(GET, "/v2/echo/(.+?)", echo), Route(POST, "/api/lines", stream)]


@pytest.fixture(scope="module")
def call():
    async def django(scope, receive, send):
        await Response(b"django").send(send)

    def marking(endpoint):
        def marked(scope, receive, send):
            return endpoint(scope, receive, lambda message: send(message | {"status": 299}))

        return marked

    async def call(method, path, wrap):
        options = {"wrap": marking} if wrap else {}
        router = Router(services(), [*PROTOCOLS, toy_protocol], fallback=django, **options)
        async with httpx.AsyncClient(transport=httpx.ASGITransport(router)) as client:
            return await client.request(method, f"http://localhost{path}")

    return lambda method, path, wrap=False: asyncio.run(call(method, path, wrap))


def test_a_route_may_lie_under_the_prefix_of_another_protocol(call):
    assert call("GET", "/v2/echo/hello/").text == "hello"
    assert call("GET", "/v2/other").json()["code"] == "route_not_found"


def test_a_route_may_lie_beside_the_fallbacks_which_get_no_middleware(call):
    assert call("GET", "/api/models/").text == "django"
    paths = ("/api/lines", "/v2/other", "/v2/models/m/versions/!", "/api/models/")
    assert [call("GET", path, wrap=True).status_code for path in paths] == [299, 299, 299, 200]


def test_the_router_answers_other_methods(call):
    replies = [call(method, "/api/lines") for method in ("OPTIONS", "GET")]
    assert [reply.status_code for reply in replies] == [200, 405]
    assert {reply.headers["allow"] for reply in replies} == {"POST, OPTIONS"}


def test_a_stream_and_its_error_are_written_in_the_protocols_own_format(call):
    reply = call("POST", "/api/lines")
    assert reply.headers["content-type"] == "text/plain"
    assert reply.text == 'one\ntwo\n{"error":"No more.","code":"invalid_request"}\n'
