import asyncio
import os
import queue
import signal
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest

from inference.process.children import Child, ChildEnded

ECHO = "tests.process.echo"
LARGE = bytes(range(256)) * 20_000  # Far more than a socket holds.


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)


@pytest.fixture
def child(importable):
    with closing(Child(ECHO)) as started:
        yield started


def test_a_child_that_stops_reading_or_writing_never_blocks_its_parent(child):
    child.send("pid")
    (pid,) = child.receive(int)
    os.kill(pid, signal.SIGSTOP)
    child.send(LARGE)
    assert child.receive(bytes, timeout=0.01) == []
    os.kill(pid, signal.SIGCONT)
    assert child.receive(bytes) == [LARGE]

    child.send("half a frame")
    assert child.receive(Any, timeout=0.05) == []
    child.kill()
    with pytest.raises(ChildEnded, match="was killed"):
        child.receive(Any)


@pytest.mark.parametrize(
    ("command", "text", "printed"),
    [
        ({"signal": signal.SIGTERM}, f"crashed ({signal.strsignal(signal.SIGTERM)})", ""),
        ({"exit": "Sorry."}, "ended with an error", "Sorry.\n"),
    ],
)
def test_last_words_arrive_and_then_how_the_child_ended(tmp_path, command, text, printed):
    with (tmp_path / "log").open("wb") as log, closing(Child(ECHO, log)) as child:
        child.send("last words")
        child.send(command)
        assert child.receive(str) == ["last words"]
        with pytest.raises(ChildEnded) as ended:
            child.receive(str)
    assert (str(ended.value), (tmp_path / "log").read_text()) == (text, printed)


def test_a_listener_gets_messages_in_order_and_ends_with_the_child(child):
    deaths = queue.SimpleQueue()
    child.watch(deaths.put)

    async def main():
        received = asyncio.Queue()
        listener = child.listen(Any, received.put_nowait)
        child.send("before the connection")
        assert await received.get() == "before the connection"
        for message in (LARGE, 2**64, "last"):
            child.send(message)
        assert [await received.get() for _ in range(3)] == [LARGE, 2**64, "last"]
        child.kill()
        await listener
        child.send("to nobody")

    asyncio.run(main())
    assert deaths.get(timeout=30).killed


def test_a_child_that_ends_with_its_loop_is_not_reported_dead(child):
    deaths = []
    watcher = child.watch(deaths.append)

    async def main():
        answered = asyncio.Event()
        child.listen(Any, lambda _: answered.set())
        child.send("hello")
        await answered.wait()

    asyncio.run(main())
    watcher.join(30)
    assert (child.alive, deaths) == (False, [])
