"""One model's requests: those that wait for a slot, and those that GenAI's pipeline runs."""

import itertools
import random
import time
from collections import deque
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from inference.engine.errors import BadRequest, DeadlineExceeded, LoadError, ServingError, TooLong
from inference.engine.runtime import as_load_error, explain, ov
from inference.engine.text.formats.reasoning import REASONING_FORMATS
from inference.engine.text.formats.tools import FORMATS
from inference.engine.text.types import MAX_TOKENIZED, Chat, Prompt, Sampling
from inference.kinds.generation import messages, vision
from inference.kinds.generation.decoding import pipeline, plain
from inference.kinds.generation.decoding.detokenizer import Detokenizer
from inference.kinds.generation.decoding.speculator import Speculator
from inference.kinds.generation.decoding.task import Task
from inference.kinds.generation.draft_files import usable_draft
from inference.kinds.generation.grammar import tags
from inference.kinds.generation.messages import Command, Generate, Update
from inference.kinds.generation.prompts import prepare, render
from inference.kinds.generation.responses import ResponseStore
from inference.kinds.generation.vocabulary import Vocabulary
from registry.contract.serving import Settings
from registry.contract.specs import DraftReport, GenerationMetadata, Source

_LOOKUP_RULES_OUT = "This model has prompt_lookup on, which rules out"
_WARM_UP_ID = -1


class Scheduler:
    """The pipeline would run any number of sequences at once, so this class enforces the limit.

    A slot is room for one running sequence.
    """

    def __init__(
        self, source: Source, metadata: GenerationMetadata, vocabulary: Vocabulary
    ) -> None:
        self._settings = source.settings
        self._vocabulary = vocabulary
        self._pipeline, self.device, self.metadata = pipeline.open_pipeline(source, metadata)
        # Read from the opened pipeline, since the check may have run on another device.
        self._uses_plain_pipeline = bool(self.metadata.unbatched)
        # With prompt lookup, each step also verifies draft tokens, copied from the text so far.
        self._lookup = self._settings.prompt_lookup and not self._uses_plain_pipeline
        self.slots = 1 if self._uses_plain_pipeline else _slot_count(self._settings)
        self._waiting: deque[Task] = deque()
        self._running: list[Task] = []
        self._ids = itertools.count()
        self.responses = ResponseStore()
        self._speculator: Speculator | None = None
        self.draft_problem = ""  # A draft model only adds speed, so the model runs without it.
        if self._settings.draft_model and self._settings.draft_tokens:
            try:
                self._speculator = self._open_speculator(source)
            except LoadError as error:
                self.draft_problem = str(error)

    @property
    def busy(self) -> bool:
        # A cancelled request leaves the pipeline, and frees its cache, only at the next step.
        return bool(self._waiting or self._running or self._busy_pipelines())

    def handle_command(self, command: Command) -> list[Update]:
        try:
            match command:
                case Generate():
                    return self._accept(command)
                case messages.Tokenize():
                    return [self._tokenize(command)]
                case messages.Recall():
                    return [messages.Recalled(command.id, self.responses.get(command.key))]
                case messages.Remember():
                    self.responses.put(command.key, command.content)
                case messages.Cancel():
                    self._drop(command.id)
        except ServingError as error:
            return [self._fail(command.id, error)]
        return []

    def step(self) -> list[Update]:
        """An exception leaves the pipeline unusable, so it is allowed to end the process."""
        events = self._admit()
        for each in self._busy_pipelines():
            each.step()
        for task in self._running:
            try:
                events += () if task.done else task.read()
            except ServingError as error:
                events.append(self._fail(task.command.id, error))
        self._running = [task for task in self._running if not task.done]
        if self._speculator:
            self._speculator.count_step()
        return events

    def usage(self) -> messages.Usage:
        usage = messages.Usage(
            draft=DraftReport(self.draft_problem) if self.draft_problem else None
        )
        if self._uses_plain_pipeline:  # The plain pipeline reports nothing about its cache.
            return replace(usage, sequences=len(self._running))
        if not (speculator := self._speculator):
            return _with_cache(usage, self._pipeline, running=bool(self._running))
        speculating = sum(map(speculator.runs, self._running))
        usage = _with_cache(usage, self._pipeline, running=len(self._running) > speculating)
        guessed, accepted = speculator.guessed, speculator.accepted
        return replace(
            _with_cache(usage, speculator.pipeline, running=bool(speculating)),
            draft=DraftReport(acceptance=round(100 * accepted / guessed) if guessed else None),
            guessed_tokens=guessed,
            accepted_tokens=accepted,
        )

    def warm_up(self) -> None:
        """Runs each pipeline, since a pipeline takes much of its memory at its first step."""
        speculator, self._speculator = self._speculator, None
        self._try_generating(2)
        if not speculator:
            return
        self._speculator = speculator
        try:
            self._try_generating(3)  # The third token comes from a guess.
        except LoadError as error:
            self._drop(_WARM_UP_ID)
            self._speculator, self.draft_problem = None, str(error)
        speculator.guessed = speculator.accepted = 0

    def _open_speculator(self, source: Source) -> Speculator:
        if self.metadata.takes_images:
            raise LoadError("A vision-language model takes no draft.")
        if self._uses_plain_pipeline:
            raise LoadError(
                f"A draft needs continuous batching, but this model runs without it, "
                f"since {self.metadata.unbatched}."
            )
        return Speculator(source, usable_draft(source, self._vocabulary))

    def _busy_pipelines(self) -> list[Any]:
        both = [self._pipeline, *([self._speculator.pipeline] if self._speculator else [])]
        return [each for each in both if each.has_non_finished_requests()]

    def _try_generating(self, tokens: int) -> None:
        sampling = Sampling(max_tokens=tokens, temperature=0)
        prompt: Prompt = [min(self._vocabulary.pieces)]
        if self.metadata.takes_images:
            prompt = vision.TRIAL if self.metadata.chat_template else "Hello"
        events = self.handle_command(Generate(_WARM_UP_ID, [prompt], sampling))
        with as_load_error("The model loads, but cannot generate"):
            while self.busy:
                events += self.step()
        for event in events:
            if isinstance(event, messages.Failed):
                raise LoadError(f"The model loads, but cannot generate: {event.message}")

    def _tokenize(self, command: messages.Tokenize) -> messages.Tokens:
        encode, special = self._vocabulary.encode, self.metadata.special_tokens
        texts = [
            vision.without_marks(render(each, self.metadata)) if isinstance(each, Chat) else each
            for each in command.texts
        ]
        if sum(map(len, texts)) > MAX_TOKENIZED:  # Meanwhile, no stream makes progress.
            raise BadRequest(f"At most {MAX_TOKENIZED:,} characters can be counted.", "messages")
        ids = [encode(text, command.add_special_tokens) for text in texts]
        pad = encode(special.get("pad_token") or special.get("eos_token", ""), False)
        return messages.Tokens(command.id, ids, pad[-1] if pad else 0)

    def _accept(self, command: Generate) -> list[Update]:
        metadata, sampling = self.metadata, command.sampling
        if metadata.takes_images and sampling.echo and sampling.logprobs:
            raise BadRequest("A vision-language model cannot score its prompt.", "echo")
        if self._uses_plain_pipeline:
            plain.check_sampling(sampling, metadata.unbatched)
        if self._lookup and sampling.best_of > 1:
            raise BadRequest(f"{_LOOKUP_RULES_OUT} beam search.", "best_of")
        # With min_tokens, the pipeline would go on ignoring end tokens after the minimum.
        if self._lookup and sampling.min_tokens:
            raise BadRequest(f"{_LOOKUP_RULES_OUT} min_tokens.", "min_tokens")
        prompts = [prepare(prompt, metadata, self._vocabulary) for prompt in command.prompts]
        chat = isinstance(command.prompts[0], Chat)
        ending = prompts[0].text[-100:].rstrip() if chat else ""
        thought, grammar = REASONING_FORMATS[metadata.reasoning_format], command.grammar
        thinking = ending.endswith(thought.open)
        # In a reply of messages, the end of the user's message looks like the end of reasoning.
        may_think = metadata.thinks and bool(thought.header or not ending.endswith(thought.after))
        if grammar and (thinking or may_think):
            grammar = tags.after_thinking(grammar, thought, opened=thinking)
        grammar_text = tags.to_text(grammar) if grammar else ""
        seed = random.getrandbits(32) if sampling.seed is None else sampling.seed
        markup = thought.markup * chat
        if isinstance(first := command.prompts[0], Chat) and first.tools:
            markup += FORMATS[metadata.tool_format].markup
        new_detokenizer = partial(Detokenizer, self._vocabulary, sampling, chat=chat, markup=markup)

        # The pipeline cannot stream several choices, so each choice is a request of its own.
        stride = sampling.n if sampling.best_of > 1 else 1
        for choice in range(0, len(prompts) * sampling.n, stride):
            prompt = prompts[choice // sampling.n]
            room = metadata.context_length - len(prompt.tokens)
            config = pipeline.generation_config(
                sampling,
                max_tokens=room if sampling.max_tokens is None else min(sampling.max_tokens, room),
                seed=seed + choice % sampling.n * 0x9E3779B1,  # No overlap with nearby seeds.
                stops=metadata.stop_token_ids,
                grammar=grammar_text,
            )
            if self._lookup:  # The pipeline then refuses a request that lacks these two values.
                config.num_assistant_tokens = self._settings.num_assistant_tokens
                config.max_ngram_size = self._settings.max_ngram_size
            self._waiting.append(Task(command, choice, prompt, config, new_detokenizer))
        accepted = messages.Accepted(command.id, sum(len(p.tokens) for p in prompts), thinking)
        if not self._waiting[-1].images:
            return [accepted]
        # Whether the images fit the context is known only once the pipeline has encoded them.
        self._waiting[-(sampling.n // stride)].accepted = accepted
        return []

    def _admit(self) -> list[Update]:
        events: list[Update] = []
        used = sum(task.slots for task in self._running)
        while self._waiting:
            task = self._waiting[0]
            if used and used + task.slots > self.slots:
                break
            if used and (task.scoring or self._running[-1].scoring):
                break
            task.started_at = time.monotonic()
            try:
                events += self._start(task, alone=not used and len(self._waiting) == 1)
            except ServingError as error:
                events.append(self._fail(task.command.id, error))
            else:
                self._running.append(self._waiting.popleft())
                used += task.slots
        # Later choices may wait for the request's own first choice, so only that has a deadline.
        now, seconds = time.monotonic(), self._settings.timeout_seconds
        for task in [t for t in self._waiting if not t.choice and now - t.arrived > seconds]:
            timeout_error = DeadlineExceeded(f"The model had no free slot within {seconds:g} s.")
            events.append(self._fail(task.command.id, timeout_error))
        return events

    def _start(self, task: Task, *, alone: bool) -> list[Update]:
        inputs: tuple[Any, ...] = (ov.Tensor(np.array([task.prompt.tokens], dtype=np.int64)),)
        if self.metadata.takes_images:
            inputs = vision.pipeline_inputs(
                task.prompt.text, task.images, self.metadata, self._vocabulary
            )
        if task.images and not self._uses_plain_pipeline:  # That one does not count them.
            task.count_images(self.metadata.context_length)
        chosen = self._pipeline
        if alone and self._speculator and self._speculator.takes(task):
            self._speculator.begin(task)
            chosen = self._speculator.pipeline
        try:
            task.handle = chosen.add_request(next(self._ids), *inputs, task.config)
        except RuntimeError as error:
            if "'max_length' must be greater" not in str(error):
                raise BadRequest(explain(error)) from None
            raise TooLong(
                "With its images, the prompt is longer than this model's maximum context length "
                f"of {self.metadata.context_length} tokens. Send fewer or smaller images.",
                "messages",
            ) from None
        return [task.accepted] if task.accepted else []

    def _fail(self, request_id: int, error: ServingError) -> messages.Failed:
        self._drop(request_id)
        return messages.Failed(request_id, error.code, str(error), getattr(error, "param", None))

    def _drop(self, request_id: int) -> None:
        self._waiting = deque(task for task in self._waiting if task.command.id != request_id)
        for task in self._running:
            if task.command.id == request_id:
                task.handle.cancel()
                task.done = True
        self._running = [task for task in self._running if not task.done]


def _with_cache(usage: messages.Usage, opened: Any, *, running: bool) -> messages.Usage:
    """Adds one pipeline's figures. If nothing runs, they date from before its last step freed what
    had finished, and only the size holds."""
    metrics = opened.get_metrics()
    size = metrics.cache_size_in_bytes
    return replace(
        usage,
        sequences=usage.sequences + metrics.scheduled_requests * running,
        cache_bytes=usage.cache_bytes + size,
        used_bytes=usage.used_bytes + round(size * metrics.cache_usage / 100) * running,
    )


def _slot_count(settings: Settings) -> int:
    """How many answers may run at once. With prompt lookup, all their draft tokens must fit in one
    step, because a draft that is split over two steps gives wrong tokens or throws."""
    if not settings.prompt_lookup:
        return settings.max_num_seqs
    fitting = settings.max_num_batched_tokens // (settings.num_assistant_tokens + 1)
    return min(settings.max_num_seqs, fitting)
