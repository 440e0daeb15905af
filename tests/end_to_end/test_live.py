"""The admin's WebSocket."""

import json
import re

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests import models
from tests.server import PASSWORD, on_both_servers, wait_for

pytestmark = [pytest.mark.full, on_both_servers]


def listen(server, client, board, origin=None):
    cookies = "; ".join(f"{name}={value}" for name, value in client.cookies.items())
    url = f"ws://127.0.0.1:{server.port}/admin/live/{board}/"
    return connect(
        url, origin=origin or server.url, additional_headers={"Cookie": cookies}, proxy=None
    )


def until(feed, words):
    wait_for(lambda: words in "".join(json.loads(feed.recv(60)).get("html", {}).values()))


def closing_code(feed):
    with pytest.raises(ConnectionClosed) as closed:
        until(feed, "what it never says")
    return closed.value.rcvd.code


def test_a_jobs_log_arrives_and_the_feed_ends_with_the_job(server, name, tmp_path):
    job = server.upload(name, models.save(models.adder(1), tmp_path)).json()["job"]
    with listen(server, server.log_in(), f"job/{job}") as feed:
        until(feed, "Compiling for CPU")
        server.api.delete(f"models/{name}/")
        assert closing_code(feed) == 4404


def test_leaving_a_page_logs_nothing(server):
    admin, logged = server.log_in(), len(server.log)
    for _ in range(10):
        with listen(server, admin, "dashboard/0"):
            pass  # It leaves while the first round is being rendered.
    with listen(server, admin, "dashboard/0") as feed:
        until(feed, "Models serving")  # Rounds take turns, so the others have ended.
    assert not re.search("live page|Traceback|never retrieved", server.log[logged:])


def test_the_feed_is_for_those_who_may_see_the_page_and_only_while_they_may(server, name):
    admin = server.log_in()
    with pytest.raises(InvalidStatus):
        listen(server, admin, "dashboard/0", origin="https://page.example")
    with listen(server, server.http, "dashboard/0") as feed, pytest.raises(ConnectionClosed):
        feed.recv(60)

    user = {"username": name, "password": PASSWORD, "groups": ["viewer"]}
    number = admin.post("/api/users/", json=user).json()["id"]
    with listen(server, server.log_in(username=name), "dashboard/0") as feed:
        until(feed, "Models serving")
        admin.patch(f"/api/users/{number}/", json={"groups": []}).raise_for_status()
        assert closing_code(feed) == 4403
