"""A command that calls a model, ready to paste."""

import base64
import json
import math
import re
import shlex
import struct
import zlib
from typing import Any
from urllib.parse import quote

from registry.contract.serving import EMBEDDING, RERANK
from registry.contract.specs import ModelInfo

_MAX_VALUES = 64
_QUESTION = "What goes well with a dry white wine?"


def curl_line(base_url: str, name: str, info: ModelInfo, *, needs_key: bool) -> str:
    if call := _v1_call(info):
        route, body, long = call[0], shlex.quote(_json({"model": name, **call[1]})), False
    else:
        route, (body, long) = f"/v2/models/{quote(name)}/infer", _tensor_body(info)
    key = ' -H "Authorization: Bearer $VINOTECA_API_KEY"' if needs_key else ""
    line = f"curl {'-N ' if info.generation else ''}{shlex.quote(base_url + route)}{key}"
    return f"printf %s {body} |\n  {line} -d @-" if long else f"{line} -d {body}"


def _v1_call(info: ModelInfo) -> tuple[str, dict[str, Any]] | None:
    streamed = {"max_tokens": 100, "stream": True}
    if info.generation and info.generation.chat_template:
        messages = [{"role": "user", "content": _QUESTION}]
        return "/v1/chat/completions", {"messages": messages, **streamed}
    if info.generation:
        return "/v1/completions", {"prompt": "A dry white wine goes well with", **streamed}
    if info.kind == EMBEDDING:
        return "/v1/embeddings", {"input": _QUESTION}
    if info.kind == RERANK:
        documents = ["Trains leave every hour.", "Fish suits a dry white wine."]
        return "/v1/rerank", {"query": _QUESTION, "documents": documents}
    if info.classifier and info.classifier.takes == "texts":
        return "/v1/classify", {"texts": ["A lovely wine."]}
    if info.classifier:
        return "/v1/classify", {"images": [_red_pixel()]}
    return None


def _red_pixel() -> str:
    """A PNG in the line itself, so that it works with no file at hand."""
    header = struct.pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0)
    png = b"\x89PNG\r\n\x1a\n"
    for chunk in (b"IHDR" + header, b"IDAT" + zlib.compress(b"\0\x72\x2f\x37"), b"IEND"):
        png += struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def _tensor_body(info: ModelInfo) -> tuple[str, bool]:
    """As words of the shell, and whether it is long. The shell itself writes out long data."""
    words, long = [], False
    for spec, shape in zip(info.signature.inputs, info.example_shapes, strict=True):
        head = {"name": spec.name, "datatype": spec.datatype, "shape": shape}
        value, count = (
            _json({"BYTES": "text", "BOOL": True}.get(spec.datatype, 1)),
            math.prod(shape),
        )
        data = ",".join([value] * count) if count <= _MAX_VALUES else f"\0{value} {count}\0"
        words.append(f'{_json(head)[:-1]},"data":[{data}]}}')
        long |= count > _MAX_VALUES
    quoted = shlex.quote(f'{{"inputs":[{",".join(words)}]}}')
    filler = r"""'"$(yes '\1' | head -n \2 | paste -sd, -)"'"""
    return re.sub(r"\0(\S+) (\d+)\0", filler, quoted), long


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
