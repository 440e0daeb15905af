"""The main function of a job's child process: it reads one request, and sends `Message`s."""

from collections.abc import Callable
from typing import TypeVar

from inference.engine.errors import LoadError
from inference.jobs.messages import Message
from inference.process.channel import Channel
from inference.process.parent import serve_parent
from registry.errors import Rejected

T = TypeVar("T")
Report = Callable[[Message], None]


def serve(kind: type[T], work: Callable[[T, Report], Message]) -> None:
    def answer(channel: Channel) -> None:
        (request,) = channel.receive(kind)
        try:
            channel.send(work(request, channel.send))
        except (LoadError, Rejected, OSError) as error:
            channel.send(Message(error=str(error)))

    serve_parent(answer)
