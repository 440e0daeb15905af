"""The queue's length is what bounds the wait of the accepted. The benchmarks time it."""

import select
from contextlib import ExitStack

from tests import models
from tests.operations import wire

ROOM = 8


def test_ten_times_too_many_are_refused_first_and_leave_nothing_behind(capped, tmp_path):
    # The wait stands for a slow model, on a machine of any speed.
    settings = {"batch_wait_ms": 1500, "max_queue_size": ROOM - 1, "nireq": 1}
    capped.serve("busy", models.save(models.adder(1, [-1, -1]), tmp_path), **settings)
    request = wire.inference("busy", (1, 50_000))
    with ExitStack() as stack:
        clients = [stack.enter_context(wire.connect(capped)) for _ in range(10 * ROOM)]
        for _ in range(2):
            for client in clients:
                client.sendall(request)
            statuses, waiting = [], set(clients)
            while waiting:
                answered = select.select(waiting, [], [], 20)[0]
                assert answered
                statuses += sorted((wire.reply(client)[0] for client in answered), reverse=True)
                waiting -= set(answered)
            assert statuses == [429] * (9 * ROOM) + [200] * ROOM
    assert capped.metric("ovms_current_requests", name="busy") == 0
