"""A loaded Whisper model, as the server sees it."""

from collections.abc import AsyncIterator
from contextlib import ExitStack

from msgspec.structs import replace

from inference.engine import quotas
from inference.engine.errors import BadRequest
from inference.engine.genai.model import WorkerModel
from inference.engine.interfaces import Transcribes
from inference.engine.kind import Host
from inference.engine.media.speech import Transcription, TranscriptionOptions, TranscriptPart
from inference.kinds.transcription.messages import Decode, Decoded, Transcribe, Transcribed, Window
from registry.contract.specs import Spec


class Transcriber(WorkerModel, Transcribes):
    def __init__(self, spec: Spec, host: Host) -> None:
        super().__init__(spec, host, f"{__package__}.whisper")
        self._languages: list[str] = spec.info.metadata["languages"]

    async def transcribe(
        self, file: bytes, options: TranscriptionOptions, held: ExitStack
    ) -> Transcription:
        options = replace(options, language=self._language(options.language))
        self.admit(held)
        audio = await self.call(Decode(file), Decoded, first=True)
        quotas.count(sum(len(window.samples) for window in audio.windows))
        if len(audio.windows) > 1:  # Without timestamps, Whisper skips sentences of a full window.
            options = replace(options, segments=True)
        return Transcription(audio.seconds, self._parts(audio.windows, options))

    def _language(self, asked: str) -> str:
        """Clients also send a locale, such as en-US, or 'auto'."""
        asked = asked or self.spec.source.settings.default_language
        code = asked.strip().lower().replace("_", "-").partition("-")[0]
        if code not in ("", "auto", *self._languages):
            known = ", ".join(self._languages)
            raise BadRequest(
                f"This model has no language '{asked[:50]}'. It has {known}.", "language"
            )
        return "" if code == "auto" else code

    async def _parts(
        self, windows: list[Window], options: TranscriptionOptions
    ) -> AsyncIterator[TranscriptPart]:
        for window in windows:
            part = (await self.call(Transcribe(window, options), Transcribed, first=False)).part
            yield part
            if part.language in self._languages:  # The language is detected only once.
                options = replace(options, language=options.language or part.language)
