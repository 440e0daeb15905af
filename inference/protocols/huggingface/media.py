"""Object detection, the vectors of images, and speech recognition."""

import asyncio
from typing import Annotated

from msgspec import Meta

from inference.engine.errors import BadRequest
from inference.engine.interfaces import Detects, EmbedsImages, Transcribes
from inference.engine.media.base64_files import from_base64
from inference.engine.media.speech import TranscriptionOptions
from inference.protocols import bodies
from inference.protocols.huggingface.payload import Payload, check_size

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


class _DetectionParameters(bodies.Body):
    threshold: Annotated[float, Meta(ge=0, le=1)] | None = None


class _FeatureParameters(bodies.Body):
    pool: bool = False


class _SpeechParameters(bodies.Body):
    return_timestamps: bool = False


async def detect(model: Detects, payload: Payload) -> object:
    found = await model.detect(payload.images(), payload.read(_DetectionParameters).threshold)
    results = [
        [
            {
                "score": d.score,
                "label": d.label,
                "box": dict(zip(_CORNERS, map(int, d.box), strict=True)),
            }
            for d in each
        ]
        for each in found
    ]
    return payload.like_inputs(results)


async def embed_images(model: EmbedsImages, payload: Payload) -> object:
    features = await model.embed_images(
        payload.images(), pool=payload.read(_FeatureParameters).pool
    )
    check_size(sum(each.size for each in features))
    return payload.like_inputs([[each] for each in features])  # transformers keeps the batch axis.


async def transcribe(model: Transcribes, payload: Payload) -> object:
    timed, file = payload.read(_SpeechParameters).return_timestamps, payload.inputs
    if not isinstance(file, bytes):
        text = payload.json_inputs(str, '"the base64 of an audio file"')
        try:
            file = await asyncio.to_thread(from_base64, text)
        except ValueError:
            raise BadRequest(
                "'inputs' is not base64. It is never a path or a URL.", "inputs"
            ) from None
    transcription = await model.transcribe(
        file, TranscriptionOptions(segments=timed), payload.context
    )
    parts = [part async for part in transcription.parts]
    payload.context.count_tokens(0, sum(part.tokens for part in parts))
    chunks = [
        {"text": s.text, "timestamp": (s.start, s.end)} for part in parts for s in part.segments
    ]
    return {"text": "".join(part.text for part in parts)} | ({"chunks": chunks} if timed else {})
