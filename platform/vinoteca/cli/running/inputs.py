"""Reads the texts, photos and recordings that a model is asked about."""

import base64
import codecs
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import click

from registry.contract.limits import REQUEST_BYTES
from registry.contract.sizes import format_size
from registry.errors import Rejected

IMAGE_NAME = re.compile(r"\.(jpe?g|png|webp|gif|bmp|tiff?|avif|heic)$", re.IGNORECASE)
_AUDIO_NAME = re.compile(r"\.(wav|mp3|flac|ogg|opus|m4a|mp4|webm|aac|aiff?)$", re.IGNORECASE)


class Inputs(NamedTuple):
    texts: list[str]  # Each argument and each text file, in order.
    files: list[bytes]  # Photos and recordings.
    text: str  # All the texts as one.


def encoded(file: bytes) -> str:
    return base64.b64encode(file).decode()


def read_inputs(words: Sequence[str]) -> Inputs:
    """A word is a file if one exists and its name has a dot or a slash. `-` is stdin."""
    texts, files, whole, was_file = [], [], "", False
    for word in words:
        content = _content(word)
        if isinstance(text := word if content is None else _as_text(content, word), bytes):
            files.append(text)
        elif text.strip():
            is_file = content is not None
            whole += ("\n\n" if is_file or was_file else " ") * bool(whole) + text
            texts.append(text)
            was_file = is_file
    if words and not (texts or files):
        raise click.UsageError("The input is empty. Give a text or a file.")
    return Inputs(texts, files, whole)


def _content(word: str) -> bytes | None:
    if word == "-":
        return _read(sys.stdin.buffer, "The input")
    if not re.search("[./]", word):
        return None
    if os.path.isfile(word):  # noqa: PTH113 (Path.is_file raises for a long text.)
        with Path(word).open("rb") as file:
            return _read(file, word)
    if _names_media(word) and not re.search(r"\s", word):
        raise click.UsageError(f"There is no file {word[:200]!r}.")
    return None


def _names_media(word: str) -> bool:
    return bool(IMAGE_NAME.search(word) or _AUDIO_NAME.search(word))


def _read(file: BinaryIO, name: str) -> bytes:
    pieces, left = [], REQUEST_BYTES.value
    while piece := file.read(1 << 20):
        if (left := left - len(piece)) < 0:
            raise Rejected(f"{name} is over {format_size(REQUEST_BYTES.value)}, a request's limit.")
        pieces.append(piece)
    return b"".join(pieces)


def _as_text(content: bytes, name: str) -> str | bytes:
    """Returns the bytes of a file that is not a text."""
    if _names_media(name):
        return content
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if wide else ("utf-8-sig", "cp1252"):
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError:
            continue
        # A text may hold a terminal's colours, but none of these controls.
        if not re.search("[\0-\x06\x0e-\x19]", text):
            return re.sub(r"\r\n?", "\n", text).strip()
    return content
