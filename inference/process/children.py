"""Starts a child process, exchanges messages with it, and says how it ended."""

import asyncio
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Any

from inference.process import frames
from inference.process.channel import READ_BYTES, Channel, Disconnected
from inference.process.claims import Claim

CONNECT = b"c"  # The byte that carries a new connection's descriptors.


def module_command(module: str, *arguments: str) -> list[str]:
    # -P keeps the current folder off the import path; it may well hold an inference.py.
    return [sys.executable, "-P", "-m", module, *arguments]


class ChildEnded(Exception):
    """Its text completes a sentence such as "The check ...", for example with "was killed"."""

    def __init__(self, code: int) -> None:
        self.code = code
        self.signal = max(0, -code)  # 0 if the child exited by itself.
        self.killed = self.signal == signal.SIGKILL
        how = f"crashed ({signal.strsignal(-code)})" if self.signal else "ended with an error"
        super().__init__("was killed" if self.killed else how)

    @property
    def sentence(self) -> str:
        """For a child that runs a model."""
        if self.killed:
            return "Its process was killed, perhaps for lack of memory."
        return f"Its process {self}." + (
            "" if self.signal else " The server's log has the details."
        )


class BaseChild:
    """Read its messages with `receive`, which blocks, or hand it to an event loop with `listen`."""

    pid: int
    _control: socket.socket  # Descriptors that are sent here reach the child.

    def __init__(self, connection: socket.socket) -> None:
        self._channel = Channel(connection)
        self._listener: asyncio.Task[None] | None = None
        self._writer: asyncio.StreamWriter | None = None
        self._loop_ended = False

    def send(self, message: object) -> None:
        """Never blocks: the message is written while `receive` or `listen` waits."""
        if not self._writer:
            self._channel.unsent += frames.encode(message)
        elif not self._writer.is_closing():
            self._writer.write(frames.encode(message))

    def receive(self, kind: Any, timeout: float | None = None) -> list[Any]:
        """As `Channel.receive`. Raises `ChildEnded` once a dead child's messages are all read."""
        try:
            return self._channel.receive(kind, timeout)
        except Disconnected:
            raise ChildEnded(self._wait()) from None

    def listen(self, kind: Any, on_message: Callable[[Any], None]) -> asyncio.Task[None]:
        """From now on, call `send` only on the running loop. The task and child end together."""
        self._listener = asyncio.create_task(self._listen(kind, on_message))
        return self._listener

    def connect(self, *files: int) -> socket.socket:
        """Opens a further connection, for a child that calls `accept`. The child also gets the
        `files`. If the child has ended, the connection reads as closed."""
        ours, theirs = socket.socketpair()
        with theirs:
            self.hand_over([theirs.fileno(), *files])
        return ours

    def hand_over(self, descriptors: Sequence[int]) -> None:
        with suppress(OSError):
            socket.send_fds(self._control, [CONNECT], descriptors)

    def watch(self, on_death: Callable[[ChildEnded], None]) -> threading.Thread:
        """Calls `on_death` on another thread, unless the child ended because its loop did."""

        def wait() -> None:
            code = self._wait()
            if not self._loop_ended:
                on_death(ChildEnded(code))

        watcher = threading.Thread(target=wait, name="vinoteca-child", daemon=True)
        watcher.start()
        return watcher

    def kill(self) -> None:
        raise NotImplementedError

    def leave(self) -> None:
        """This process no longer needs the child. Any thread may call it."""
        self.kill()

    def close(self) -> None:
        """Leaves the child. A child of this process alone is gone when this returns."""
        self.leave()
        self._wait()
        self._release()
        if not self._listener:  # Otherwise the loop owns the socket, and closes it at its end.
            self._channel.socket.close()

    def _wait(self) -> int:
        """Returns the child's exit code."""
        raise NotImplementedError

    def _release(self) -> None:
        raise NotImplementedError

    async def _listen(self, kind: Any, on_message: Callable[[Any], None]) -> None:
        channel = self._channel
        try:
            reader, self._writer = await asyncio.open_unix_connection(sock=channel.socket)
            with suppress(ConnectionError):
                if not self._writer.is_closing():
                    self._writer.write(bytes(channel.unsent))
                channel.unsent.clear()
                while data := await reader.read(READ_BYTES):
                    for message in channel.reader.feed(data, kind):
                        on_message(message)
        except asyncio.CancelledError:
            self._loop_ended = True
            raise
        finally:
            self.leave()
            if self._writer:
                self._writer.close()


class Child(BaseChild):
    """Runs a module that calls `serve_parent`. The child ends when this process does.

    What it prints goes to `log`, or else to our standard error. `claim` is held until `close`.
    """

    def __init__(
        self,
        module: str,
        log: IO[bytes] | None = None,
        arguments: Sequence[str] = (),
        claim: Claim | None = None,
    ) -> None:
        self._control, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                module_command(module, str(theirs.fileno()), *arguments),
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,  # Never written to. The child exits when it closes.
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C is for the parent, which may let work finish.
            )
        super().__init__(self._control)
        self.pid, self._claim = self._process.pid, claim

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        self._process.kill()

    def _wait(self) -> int:
        return self._process.wait()

    def _release(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        self._claim = None
