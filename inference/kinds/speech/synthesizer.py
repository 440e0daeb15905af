"""The process that runs GenAI's text-to-speech pipeline."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from inference.engine.check import Candidate
from inference.engine.errors import BadRequest, LoadError
from inference.engine.genai.child import Worker, check_worker, serve_worker
from inference.engine.genai.opening import open_on_best_device, require_files
from inference.engine.media.audio_encoding import change_tempo
from inference.engine.runtime import explain, genai, ov
from inference.kinds.speech.speaker import Speak, Spoken
from registry.contract.kinds import SPEECH
from registry.contract.specs import ModelInfo, Source


def check_synthesizer(candidate: Candidate) -> ModelInfo:
    source = candidate.source
    require_files(Path(source.path).parent, ["config.json"], "A text-to-speech model")
    voices = list(_voice_files(source))
    if (chosen := source.settings.default_voice) not in ("", *voices):
        raise LoadError(f"default_voice is '{chosen}', but there is no voices/{chosen}.bin.")
    return check_worker(SPEECH, Synthesizer, candidate, voices=voices)


def _voice_files(source: Source) -> dict[str, Path]:
    paths = sorted(Path(source.path).parent.glob("*/*"))
    return {
        p.stem: p for p in paths if (p.parent.name.lower(), p.suffix.lower()) == ("voices", ".bin")
    }


class Synthesizer(Worker):
    REQUESTS = Speak

    def __init__(self, source: Source) -> None:
        folder = Path(source.path).parent
        self._pipeline, self.device = open_on_best_device(
            source,
            lambda device, properties: genai().Text2SpeechPipeline(folder, device, **properties),
        )
        self._voices = {name: self._embedding(path) for name, path in _voice_files(source).items()}

    def warm_up(self) -> None:
        self.answer(Speak("Hi.", next(iter(self._voices), ""), 1, ""), lambda: True)

    def answer(self, request: Speak, is_wanted: Callable[[], bool]) -> Spoken:
        options = {"language": request.language.lower()} if request.language else {}
        try:
            result = self._pipeline.generate(
                request.sentence, self._voices.get(request.voice), **options
            )
        except RuntimeError as error:
            if options and "language" in (reason := explain(error)).lower():
                raise BadRequest(
                    f"The model cannot speak that language: {reason}", "language"
                ) from None
            raise
        rate = result.output_sample_rate
        # SpeechT5 has no speed of its own.
        samples = change_tempo(np.array(result.speeches[0].data).ravel(), rate, request.speed)
        return Spoken(samples.astype(np.float32).tobytes(), rate)

    def _embedding(self, path: Path) -> ov.Tensor:
        shape = list(self._pipeline.get_speaker_embedding_shape())
        try:
            return ov.Tensor(np.fromfile(path, "<f4").reshape(shape))
        except ValueError:
            raise LoadError(
                f"'voices/{path.name}' must hold {shape} FP32 values, and nothing else."
            ) from None


if __name__ == "__main__":
    serve_worker(Synthesizer)
