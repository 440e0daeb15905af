"""One request in OpenVINO GenAI's pipeline: a choice or, for beam search, a prompt's choices."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from inference.engine.errors import TooLong
from inference.engine.runtime import genai
from inference.engine.text.types import Chat, Delta, Pixels
from inference.kinds.generation.decoding.detokenizer import Detokenizer
from inference.kinds.generation.messages import Accepted, Generate
from inference.kinds.generation.prompts import Prepared


class Task:
    def __init__(
        self,
        command: Generate,
        choice: int,
        prompt: Prepared,
        config: Any,
        new_detokenizer: Callable[[], Detokenizer],
    ) -> None:
        self.command = command
        self.choice = choice  # For beam search, the index of the first choice.
        self.prompt = prompt
        self.config = config
        self.arrived = time.monotonic()
        self.started_at = 0.0  # When it got a slot, until its first delta has told that.
        self.handle: Any = None
        self.done = False
        self.accepted: Accepted | None = None  # To be sent when this task starts.
        self._held: list[Delta] | None = None  # See `count_images`.
        self._new_detokenizer = new_detokenizer
        self._stops = frozenset(() if config.ignore_eos else config.stop_token_ids)
        self._limit = config.max_new_tokens
        self._prompt_logprobs: list[float] = []
        self._begin_choice()

    @property
    def slots(self) -> int:
        return self.command.sampling.best_of

    @property
    def images(self) -> list[Pixels]:
        first = self.command.prompts[0]
        return first.images if isinstance(first, Chat) else []

    @property
    def scoring(self) -> bool:
        """Whether the prompt's log probabilities are being computed. They come out wrong if other
        requests run at the same time."""
        return self.command.sampling.logprobs and not self._echoed

    def count_images(self, context_length: int) -> None:
        """Only the pipeline knows how many tokens the images take, and it tells once the request
        has left it. So it has to enforce the context's length, and the last deltas wait a step."""
        self._held, self.config.max_length = [], context_length
        if self.slots == 1:  # It ignores `max_length` while `max_new_tokens` is set.
            self.config.max_new_tokens = genai().GenerationConfig().max_new_tokens

    def read(self) -> Iterator[Delta]:
        """Yields the text that the last step added."""
        if self._held:
            count = self.handle.get_perf_metrics().get_num_input_tokens()
            self._held[0].image_tokens = 0 if self.choice else count - len(self.prompt.tokens)
            self.done = True
            yield from self._held
            return
        for delta in self._read_step():
            delta.started_at, self.started_at = self.started_at, 0.0
            if delta.finish_reason and self._held is not None:
                self._held.append(delta)
            else:
                yield delta
        self.done = self.done and not self._held

    def _read_step(self) -> Iterator[Delta]:
        dropped = self.handle.get_status() == genai().GenerationStatus.IGNORED
        while not (self.done or dropped) and self.handle.can_read():
            outputs = list(self.handle.read().values())
            if self.slots > 1:
                yield from self._beams(outputs)
            elif outputs:
                yield from self._advance(outputs[0], self.choice)
        if self.done:
            self.handle.cancel()  # After a stop string, the pipeline would go on.
        elif self.handle.get_status() != genai().GenerationStatus.RUNNING:
            raise TooLong(
                f"The prompt's {len(self.prompt.tokens)} tokens and the answer do not fit the "
                "model's KV cache. Shorten them, or raise the model's cache_size."
            )

    def _begin_choice(self) -> None:
        self._text = self._new_detokenizer()
        self.generated = 0
        self._echoed = not self.command.sampling.echo

    def _beams(self, outputs: list[Any]) -> Iterator[Delta]:
        best = sorted(outputs, key=lambda output: -output.score)[: self.command.sampling.n]
        for index, output in enumerate(best):
            self._begin_choice()
            yield from self._advance(output, self.choice + index)

    def _advance(self, output: Any, choice: int) -> Iterator[Delta]:
        tokens, logprobs = output.generated_ids, output.generated_log_probs
        if not self._echoed:
            scored = self.prompt.tokens if self.command.sampling.logprobs else []
            # A long prompt's log probabilities come over several steps.
            missing = len(scored) - len(self._prompt_logprobs)
            self._prompt_logprobs += logprobs[:missing]
            if len(logprobs) < missing:
                return
            tokens, logprobs = tokens[missing:], logprobs[missing:]
            pairs = zip(scored, [None, *self._prompt_logprobs[1:]], strict=False)
            self._echoed = True
            entries = self._text.echo(self.prompt.text, pairs)
            yield Delta(self.command.id, choice, self.prompt.text, entries)

        reason = None
        for token, logprob in zip(tokens, logprobs, strict=True):
            self.generated += 1
            if token not in self._stops:
                self._text.add(token, logprob)
            if token in self._stops or self._text.stopped:
                reason = "stop"
                break
        is_full = (
            self._held is not None and output.finish_reason == genai().GenerationFinishReason.LENGTH
        )
        if not reason and (is_full or self.generated >= self._limit):
            reason = "length"
        elif not reason and (self.slots > 1 or output.finish_reason.value):
            reason = "stop"
        text, entries = self._text.take(last=bool(reason))
        if reason:
            self.done = True
            yield Delta(
                self.command.id, choice, text, entries, reason, self.generated, self._text.stopped
            )
        elif text:
            yield Delta(self.command.id, choice, text, entries, None, self.generated)
