"""The process that decodes audio files and runs GenAI's Whisper pipeline on them."""

import random
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from inference.engine.check import Candidate
from inference.engine.errors import BadRequest, LoadError
from inference.engine.genai.child import Worker, check_worker, serve_worker
from inference.engine.genai.opening import open_on_best_device, require_files
from inference.engine.media import audio_files
from inference.engine.media.speech import Span, TranscriptionOptions, TranscriptPart
from inference.engine.runtime import genai
from inference.engine.side_files import SideFiles
from inference.kinds.transcription.messages import Decode, Decoded, Transcribe, Transcribed, Window
from inference.kinds.transcription.windows import RATE, windows
from registry.contract.kinds import TRANSCRIPTION
from registry.contract.specs import ModelInfo, Source

_FILES = (
    *("openvino_encoder_model.xml", "openvino_decoder_model.xml", "generation_config.json"),
    *("openvino_tokenizer.xml", "openvino_detokenizer.xml", "preprocessor_config.json"),
)
_OPENING_TOKENS = 5  # They mark the prompt, the start, the language, the task and the timestamps.


def check_whisper(candidate: Candidate) -> ModelInfo:
    source, files = candidate.source, SideFiles(candidate.source)
    if (family := files.json("config.json").get("model_type")) != "whisper":
        stated = f"says that it is {str(family)[:50]}" if family else "is missing or names no type"
        raise LoadError(
            f"Of the models with an encoder and a decoder, only Whisper and SpeechT5 are served. "
            f"This one's config.json {stated}."
        )
    require_files(Path(source.path).parent, _FILES, "Whisper")
    config = files.json("generation_config.json")
    tokens = config.get("lang_to_id") if config.get("is_multilingual", True) else None
    languages = sorted(token.strip("<|>") for token in tokens or ["en"])
    if (chosen := source.settings.default_language) not in ("", *languages):
        raise LoadError(f"default_language is '{chosen}', but it knows {', '.join(languages)}.")
    return check_worker(TRANSCRIPTION, Whisper, candidate, languages=languages)


class Whisper(Worker):
    REQUESTS = Decode | Transcribe

    def __init__(self, source: Source) -> None:
        self._source = source
        self._positions = SideFiles(source).json("config.json").get("max_target_positions", 448)
        self._aligns = "alignment_heads" in SideFiles(source).json("generation_config.json")
        self._open(words=False)

    def warm_up(self) -> None:
        self._pipeline.generate(np.zeros(RATE, np.float32), max_new_tokens=2)

    def answer(
        self, request: Decode | Transcribe, is_wanted: Callable[[], bool]
    ) -> Decoded | Transcribed:
        if isinstance(request, Transcribe):
            return Transcribed(self._transcribe(request.window, request.options))
        samples = audio_files.decode(request.file, RATE)
        return Decoded(len(samples) / RATE, list(windows(samples)))

    def _open(self, *, words: bool) -> None:
        folder = Path(self._source.path).parent
        self._pipeline: Any = None  # Frees the old one first.
        self._pipeline, self.device = open_on_best_device(
            self._source,
            lambda device, properties: genai().WhisperPipeline(
                folder, device, word_timestamps=words, **properties
            ),
        )
        self._times_words = words

    def _transcribe(self, window: Window, options: TranscriptionOptions) -> TranscriptPart:
        if options.words and not self._aligns:
            raise BadRequest(
                "This model's generation_config.json has no alignment_heads, so it cannot time "
                "words. Ask for segments.",
                "timestamp_granularities",
            )
        if options.words and not self._times_words:
            self._open(words=True)  # That pipeline is slower, so it is opened only when needed.
        samples = np.frombuffer(window.samples, np.int16) / np.float32(1 << 15)
        result = self._pipeline.generate(samples.tolist(), self._config(options))

        def spans(timed: Iterable[tuple[str, Any]]) -> list[Span]:
            def moment(seconds: float) -> float:
                # The end of a segment that was cut off is -1.
                length = len(samples) / RATE
                return round(window.start + (length if seconds < 0 else min(seconds, length)), 2)

            return [
                Span(text, moment(x.start_ts), moment(x.end_ts))
                for text, x in timed
                if text.strip()
            ]

        return TranscriptPart(
            text=result.texts[0],
            language=result.language,
            tokens=result.perf_metrics.get_num_generated_tokens(),
            segments=spans((chunk.text, chunk) for chunk in result.chunks or ()),
            words=spans((word.word, word) for word in result.words or ()),
        )

    def _config(self, options: TranscriptionOptions) -> Any:
        config = self._pipeline.get_generation_config()
        config.return_timestamps, config.word_timestamps = options.segments, options.words
        if config.is_multilingual:
            config.task = "translate" if options.translate else "transcribe"
            config.language = f"<|{options.language}|>" if options.language else None
        prompt, count = self._end_of(options.prompt)
        config.initial_prompt = prompt or None
        config.max_new_tokens = self._positions - count - _OPENING_TOKENS
        if options.temperature > 1e-4:
            config.do_sample, config.temperature = True, options.temperature
            config.rng_seed = random.getrandbits(32)
        return config

    def _end_of(self, prompt: str) -> tuple[str, int]:
        """As much of the prompt's end as fills half of the decoder, and its number of tokens."""
        tokenizer, most = self._pipeline.get_tokenizer(), self._positions // 2 - 1
        prompt = prompt.strip()[-20 * most :].replace("<|", "< |")  # It may hold no special token.
        while prompt:
            count = tokenizer.encode(f" {prompt}", add_special_tokens=False).input_ids.size
            if count <= most:
                return prompt, count
            prompt = prompt[len(prompt) - len(prompt) * most // count :]
        return "", 0


if __name__ == "__main__":
    serve_worker(Whisper)
