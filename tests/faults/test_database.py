"""A database that is locked, and several that write to it at once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.faults.probes import connect, gives
from tests.server import PASSWORD, Server, wait_for

pytestmark = pytest.mark.full


def test_while_the_database_is_locked_only_changes_fail_and_a_second_server_starts(
    victim, name, adder
):
    victim.serve(name, adder(1))
    admin, stored = victim.log_in(), set((victim.data_dir / "models").iterdir())
    login = {"username": "admin", "password": PASSWORD}
    with connect(victim) as database, ThreadPoolExecutor(3) as clients:
        database.execute("BEGIN EXCLUSIVE")
        changes = [
            clients.submit(victim.upload, name, adder(2)),
            clients.submit(victim.api.patch, f"models/{name}/", json={"description": "new"}),
            clients.submit(admin.post, "/admin/login/", data=login, timeout=120),
        ]
        with Server(victim.data_dir, "--no_worker") as second:
            assert gives(victim, name, 1) and gives(second, name, 1)
            assert admin.get("/admin/").status_code == 200
            assert victim.api.get(f"models/{name}/").status_code == 200
            for change in changes:
                assert (change.result().status_code, "locked" in change.result().text) == (
                    503,
                    True,
                )
            assert set((victim.data_dir / "models").iterdir()) == stored

            database.rollback()
            assert second.upload(name, adder(2)).json()["version"] == 2
            wait_for(lambda: gives(victim, name, 2) and gives(second, name, 2))
    assert "Traceback" not in victim.log + second.log


def test_simultaneous_uploads_and_promotions_happen_one_after_the_other(victim, name, adder):
    def promote(number):
        route = f"models/{name}/aliases/default/"
        victim.api.put(route, json={"versions": {number: 1}}).raise_for_status()

    with ThreadPoolExecutor(4) as clients:
        twice = clients.map(victim.upload, [name] * 2, [adder(1)] * 2)  # The model is new, too.
        assert [reply.json()["version"] for reply in twice] == [1, 1]
        replies = clients.map(victim.upload, [name] * 2, [adder(2), adder(3)])
        amounts = {1: 1} | {reply.json()["version"]: n for n, reply in enumerate(replies, 2)}
        assert sorted(amounts) == [1, 2, 3]
        for number in amounts:
            assert victim.settled(f"models/{name}/versions/{number}/")["state"] == "ready"
        list(clients.map(promote, [1, 2, 3] * 4))

    history = victim.api.get("history/").json()["results"][::-1]
    steps = [e["details"]["alias default"] for e in history if e["action"] == "promoted"]
    assert [step["before"] for step in steps] == [None, *(step["after"] for step in steps[:-1])]
    (last,) = steps[-1]["after"]
    wait_for(lambda: gives(victim, name, amounts[int(last)]))
