"""Reads the answer out of a route's JSON reply."""

import base64
from typing import Any

import msgspec
import numpy as np

from inference.engine import interfaces
from inference.quality.answers.base import Answer
from inference.quality.answers.classes import Classes, Order
from inference.quality.answers.numbers import Vectors
from inference.quality.answers.regions import Region, Regions
from inference.quality.answers.texts import Transcript
from registry.contract import examples

# The routes whose reply is the same JSON whatever the request's options.
ALWAYS_READABLE = (examples.CLASSIFY, examples.EMBEDDINGS, examples.RERANK, examples.TASK)


def read_reply(route: str, body: bytes | bytearray, model: interfaces.Loaded) -> Answer:
    reply = msgspec.json.decode(body)
    if isinstance(model, interfaces.Transcribes):
        return Transcript(reply["text"])
    if route == examples.CLASSIFY:
        return _classes([row["labels"] for row in reply["data"]], "probability")
    if route == examples.EMBEDDINGS:
        return Vectors(np.array([_vector(row["embedding"]) for row in reply["data"]], np.float64))
    if route == examples.RERANK:
        return Order({each["index"]: each["relevance_score"] for each in reply["results"]})
    if isinstance(model, interfaces.Classifies):
        return _classes(_rows(reply), "score")
    if isinstance(model, interfaces.Embeds | interfaces.EmbedsImages):
        return Vectors(np.concatenate([np.atleast_2d(each) for each in _matrices(reply)]))
    return Regions([[_region(each) for each in row] for row in _rows(reply)])


def _classes(rows: list[list[dict[str, Any]]], key: str) -> Classes:
    return Classes([{each["label"]: each[key] for each in row} for row in rows if row])


def _vector(given: str | list[float]) -> Any:
    return np.frombuffer(base64.b64decode(given), "<f4") if isinstance(given, str) else given


def _matrices(nested: list[Any]) -> list[Any]:
    """Images of different sizes have different numbers of vectors."""
    if isinstance(nested[0], list) and isinstance(nested[0][0], list):
        return [matrix for inner in nested for matrix in _matrices(inner)]
    return [nested]


def _rows(reply: Any) -> list[list[dict[str, Any]]]:
    """A task leaves out the outer list for a single input."""
    if isinstance(reply, dict):
        return [[reply]]
    return reply if reply and isinstance(reply[0], list) else [reply]


def _region(found: dict[str, Any]) -> Region:
    if box := found.get("box"):
        return Region(found["label"], ((box["xmin"], box["xmax"]), (box["ymin"], box["ymax"])))
    label = found.get("entity_group") or found.get("entity", "")
    return Region(
        label, ((found["start"], found["end"]),), found.get("word") or found.get("answer", "")
    )
