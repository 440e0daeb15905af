"""OpenVINO GenAI's plain pipeline, for where continuous batching cannot run: one request at a time.

It is given the continuous-batching pipeline's methods, so that one scheduler drives both.
"""

import queue
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from inference.engine.errors import BadRequest
from inference.engine.runtime import genai
from inference.engine.text.types import Sampling
from registry.contract.serving import Settings
from registry.contract.specs import GenerationMetadata

PROMPT_TOKENS = ANSWER_TOKENS = 1024
_STEP_SECONDS = 0.05  # The scheduler takes commands between steps, even during a long prompt.

# Why a model uses this pipeline. The model's page and error messages quote these texts.
ON_NPU = "it runs on an NPU"
NO_PAGED_ATTENTION = "OpenVINO has no paged attention for this processor"
UNFIT_GRAPH = "its graph cannot be converted to paged attention"
ASKED_FOR = "its configuration asks for the plain pipeline"


def within_limits(metadata: GenerationMetadata, settings: Settings) -> GenerationMetadata:
    """The NPU's graphs are compiled for fixed lengths, and cost time and memory to match."""
    prompt = settings.max_prompt_len or PROMPT_TOKENS
    context = metadata.context_length
    if not settings.context_length:
        context = min(context, prompt + ANSWER_TOKENS)
    return replace(metadata, context_length=context, prompt_length=min(prompt, context - 1))


def length_properties(metadata: GenerationMetadata) -> dict[str, int]:
    answer = metadata.context_length - metadata.prompt_length
    return {"MAX_PROMPT_LEN": metadata.prompt_length, "MIN_RESPONSE_LEN": answer}


def check_sampling(sampling: Sampling, reason: str) -> None:
    """A beam search could not be streamed here, and so could not be stopped either."""
    if sampling.best_of > 1:
        raise BadRequest(f"This model has no beam search, because {reason}.", "best_of")
    if sampling.logprobs:
        raise BadRequest(f"This model gives no log probabilities, because {reason}.", "logprobs")


class _Output(NamedTuple):
    generated_ids: list[int]
    generated_log_probs: list[float]
    finish_reason: Any


class _Handle:
    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.cancelled = self.ended = self._end_reported = False

    def get_status(self) -> Any:
        statuses = genai().GenerationStatus
        return statuses.FINISHED if self.ended else statuses.RUNNING

    def can_read(self) -> bool:
        return bool(self.tokens) or self.ended != self._end_reported

    def read(self) -> dict[int, _Output]:
        tokens, self.tokens, self._end_reported = self.tokens, [], self.ended
        reasons = genai().GenerationFinishReason
        return {
            0: _Output(tokens, [0.0] * len(tokens), reasons.STOP if self.ended else reasons.NONE)
        }

    def cancel(self) -> None:
        self.cancelled = True


class PlainPipeline:
    """GenAI's `generate` blocks until the answer ends, without the GIL, so it runs on a thread."""

    def __init__(self, pipeline: Any) -> None:
        self._pipeline = pipeline
        self._thread = ThreadPoolExecutor(1, "vinoteca-generate")
        self._updates: queue.SimpleQueue[tuple[_Handle, list[int] | Future]] = queue.SimpleQueue()
        self._unfinished = 0

    def has_non_finished_requests(self) -> bool:
        return bool(self._unfinished)

    def add_request(self, number: int, *arguments: Any) -> _Handle:
        """Takes tokens, or a text and its images, and then the configuration."""
        *inputs, config = arguments
        config.validate()  # An error here fails only this request; in `step` it would be fatal.
        handle = _Handle()
        self._unfinished += 1
        work = self._thread.submit(self._generate, handle, inputs, config)
        work.add_done_callback(lambda done: self._updates.put((handle, done)))
        return handle

    def step(self) -> None:
        with suppress(queue.Empty):
            handle, update = self._updates.get(timeout=_STEP_SECONDS)
            if isinstance(update, list):
                handle.tokens += update
            else:
                self._unfinished -= 1
                handle.ended = True
                update.result()

    def _generate(self, handle: _Handle, inputs: list[Any], config: Any) -> None:
        updates, statuses = self._updates, genai().StreamingStatus

        class Streamer(genai().StreamerBase):  # type: ignore[misc]
            def write(self, token: int | list[int]) -> Any:
                updates.put((handle, token if isinstance(token, list) else [token]))
                return statuses.CANCEL if handle.cancelled else statuses.RUNNING

            def end(self) -> None:
                pass

        if not handle.cancelled:
            self._pipeline.generate(*inputs, config, Streamer())
