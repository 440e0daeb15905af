"""POST audio/transcriptions and audio/translations."""

import html
import math
from collections.abc import AsyncIterator, Sequence
from typing import Annotated, Any, Literal

from msgspec import Meta

from inference.dataplane.context import RequestContext
from inference.engine.errors import BadRequest
from inference.engine.interfaces import Transcribes
from inference.engine.media.speech import Span, Transcription, TranscriptionOptions, TranscriptPart
from inference.protocols import bodies
from inference.protocols.http import Response, json_response
from inference.protocols.streams import SSE, Stream

_Granularity = Literal["word", "segment"]
_CONTENT_TYPES = {"text": b"text/plain", "srt": b"text/plain", "vtt": b"text/vtt"}


class _AudioForm(bodies.Body, kw_only=True):
    FROM_TEXT = True
    SILENTLY_IGNORED = frozenset({"user", "chunking_strategy"})
    UNSUPPORTED = {"include": ((), "There are no log probabilities.")}

    language: str = ""
    prompt: str = ""
    response_format: Literal["json", "text", "srt", "vtt", "verbose_json"] = "json"
    temperature: Annotated[float, Meta(ge=0, le=2)] = 0.0
    timestamp_granularities: list[_Granularity] | _Granularity = []
    stream: bool = False


async def answer(
    model: Transcribes, fields: dict[str, Any], context: RequestContext, *, translate: bool = False
) -> Response | Stream:
    if not isinstance(file := fields.pop("file", None), bytes):
        raise BadRequest("'file' must be an uploaded file, as from `curl -F file=@PATH`.", "file")
    form = _AudioForm.of(fields, context.unknown_fields)
    layout, asked = form.response_format, form.timestamp_granularities
    if form.stream and (asked or layout not in ("json", "text")):
        raise BadRequest(
            "A stream has only text, and no timestamps. Leave out one of them.", "stream"
        )
    if asked and layout == "json":  # As in OVMS. OpenAI would refuse it.
        layout = "verbose_json"
    options = TranscriptionOptions(
        language=form.language,
        prompt=form.prompt,
        translate=translate,
        temperature=form.temperature,
        segments=layout not in ("json", "text"),
        words="word" in asked,
    )
    transcription = await model.transcribe(file, options, context)
    parts = _counted(transcription, context)
    usage = {"type": "duration", "seconds": math.ceil(transcription.seconds)}
    if form.stream:
        return Stream(_events(parts), SSE, b"data: [DONE]\n\n")
    whole = [part async for part in parts]
    text = "".join(part.text for part in whole).strip()
    segments = [segment for part in whole for segment in part.segments]
    if layout == "json":
        return json_response({"text": text, "usage": usage})
    if layout != "verbose_json":
        content = f"{text}\n" if layout == "text" else _subtitles(segments, layout)
        return Response(
            content.encode(),
            headers=[(b"content-type", _CONTENT_TYPES[layout] + b"; charset=utf-8")],
        )
    reply = {
        "task": "translate" if translate else "transcribe",
        "language": whole[0].language if whole else form.language,
        "duration": round(transcription.seconds, 2),
        "text": text,
        "segments": [
            {"id": n, "start": s.start, "end": s.end, "text": s.text}
            for n, s in enumerate(segments)
        ],
        "usage": usage,
    }
    if options.words:
        words = (word for part in whole for word in part.words)
        reply["words"] = [{"word": w.text.strip(), "start": w.start, "end": w.end} for w in words]
    return json_response(reply)


async def _counted(
    transcription: Transcription, context: RequestContext
) -> AsyncIterator[TranscriptPart]:
    async for part in transcription.parts:
        context.count_tokens(0, part.tokens)
        yield part


async def _events(parts: AsyncIterator[TranscriptPart]) -> AsyncIterator[Sequence[object]]:
    text = ""
    async for part in parts:
        if delta := (part.text if text else part.text.lstrip()).rstrip():
            text += delta
            yield [{"type": "transcript.text.delta", "delta": delta}]
    yield [{"type": "transcript.text.done", "text": text}]


def _subtitles(segments: list[Span], layout: str) -> str:
    def clock(seconds: float) -> str:
        whole, milliseconds = divmod(round(seconds * 1000), 1000)
        mark = "," if layout == "srt" else "."
        return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{mark}{milliseconds:03}"

    cues = ["WEBVTT\n\n"] if layout == "vtt" else []
    for number, segment in enumerate(segments, 1):
        # An empty line or an arrow in the text would end its cue.
        line = " ".join(segment.text.split()).replace("-->", "→")
        times = f"{clock(segment.start)} --> {clock(segment.end)}"
        cues.append(
            f"{number}\n{times}\n{line}\n\n"
            if layout == "srt"
            else f"{times}\n{html.escape(line, quote=False)}\n\n"
        )
    return "".join(cues)
