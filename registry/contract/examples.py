"""What a test set holds and what the request log captures. Both are stored as MessagePack."""

from typing import Any

import msgspec

# The routes on which a request can be sent to a version, without /v1/ or /v2/models/NAME/.
INFER, TASK, CLASSIFY, EMBEDDINGS, RERANK = "infer", "tasks", "classify", "embeddings", "rerank"
CHAT, COMPLETIONS, TRANSCRIPTIONS = "chat/completions", "completions", "audio/transcriptions"


class Array(msgspec.Struct):
    dtype: str  # NumPy's name.
    shape: tuple[int, ...]
    data: bytes

    def read(self) -> Any:
        import numpy as np

        return np.frombuffer(self.data, self.dtype).reshape(self.shape)


class Tensor(msgspec.Struct):
    """As JSON, its values would take far longer to write, and could not be NaN or a file."""

    name: str
    datatype: str
    shape: tuple[int, ...]
    values: Array | list[bytes]


class Body(msgspec.Struct, tag="body"):
    fields: dict[str, Any]
    route: str = ""  # Empty for the model's usual route.
    chat: dict[str, Any] | None = None  # The `ChatRequest` that a chat protocol made of the fields.
    tensors: list[Tensor] = []  # In place of the fields of a tensor request or reply.


class Row(msgspec.Struct, tag="row"):
    """A row of a table, without its label."""

    cells: dict[str, str]
    numbers: dict[str, float]  # The cells that are numbers.


class Arrays(msgspec.Struct, tag="arrays"):
    arrays: dict[str, Array]


class File(msgspec.Struct, tag="file"):
    content: bytes


Input = Body | Row | Arrays | File


class Example(msgspec.Struct):
    place: str  # Where it came from, such as "Row 3" or a file's path.
    input: Input
    expected: Any = None  # A label, a class's index, a text or values.


encode = msgspec.msgpack.encode


def decode_example(stored: bytes | memoryview) -> Example:
    return msgspec.msgpack.decode(stored, type=Example)


def decode_body(stored: bytes | memoryview) -> Body:
    return msgspec.msgpack.decode(stored, type=Body)
