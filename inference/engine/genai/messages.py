"""What the server and a pipeline's process say to each other, besides a kind's own messages."""

import msgspec


class Message(msgspec.Struct, tag=True, array_like=True):
    """The base class of a kind's requests and replies."""


class Started(Message):
    device: str


class Working(Message):
    """A long piece of work has made progress."""


class Cancel(Message):
    """Nobody waits for the reply. It may arrive after the work has ended."""
