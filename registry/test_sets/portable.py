"""A test set as one text file, which another server takes back unchanged.

A line is one example as JSON. If JSON would alter the example, as it does NaN, the line is a JSON
string instead, which holds the stored MessagePack in base64.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from registry.contract import examples
from registry.contract.examples import Arrays, Body, Example
from registry.errors import Rejected
from registry.importers import Incoming

SUFFIX = ".examples"

_decode_line = msgspec.json.Decoder(Example | bytes).decode


def line(stored: bytes) -> bytes:
    with suppress(TypeError, ValueError, msgspec.MsgspecError):
        text = msgspec.json.encode(examples.decode_example(stored))
        if examples.encode(_decode_line(text)) == stored:
            return text + b"\n"
    return msgspec.json.encode(stored) + b"\n"


def read_lines(text: str) -> Iterator[Example]:
    for number, row in enumerate(re.split(r"\r\n?|\n", text), 1):
        if not row.strip():
            continue
        try:
            found = _decode_line(row)
            example = examples.decode_example(found) if isinstance(found, bytes) else found
            _check_arrays(example)
        except (TypeError, ValueError, OverflowError, SyntaxError, msgspec.MsgspecError) as error:
            raise Rejected(f"Row {number} is not an example that was downloaded: {error}") from None
        yield example


def checksum(stored: Iterable[bytes]) -> str:
    """The SHA-256 of the file that holds these examples."""
    digest = hashlib.sha256()
    for content in stored:
        digest.update(line(content))
    return digest.hexdigest()


def checksum_of(files: Iterable[Incoming]) -> str:
    """The checksum that a test set will have once these files, of any format, are uploaded."""
    from registry.test_sets.reading import read_examples  # That module imports this one.

    return checksum(map(examples.encode, read_examples(files)))


def _check_arrays(example: Example) -> None:
    given = example.input
    if isinstance(given, Arrays):
        for array in given.arrays.values():
            array.read()
    elif isinstance(given, Body):
        for tensor in given.tensors:
            if isinstance(tensor.values, examples.Array):
                tensor.values.read()
