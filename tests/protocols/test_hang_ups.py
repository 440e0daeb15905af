import asyncio

import pytest

from inference.dataplane.records import HungUp
from inference.protocols import http


@pytest.mark.parametrize("hangs_up", [True, False])
def test_a_wait_ends_with_its_client(hangs_up):
    async def receive():
        await asyncio.sleep(0 if hangs_up else 60)
        return {"type": "http.disconnect"}

    async def wait():
        request = http.Request({"method": "POST", "path": "/", "headers": []}, receive)
        try:
            outcome = await http.unless_hung_up(asyncio.sleep(60 * hangs_up, "loaded"), request)
        except HungUp:
            outcome = "left"
        await asyncio.sleep(0)
        return outcome, len(asyncio.all_tasks())

    assert asyncio.run(wait()) == ("left" if hangs_up else "loaded", 1)
