"""A second pipeline for the model, in which a draft model guesses tokens and the model checks them.

OpenVINO GenAI's speculative pipeline gives wrong answers, with no error, for requests that run
together, that sample or have `min_tokens`, and for a cached prompt that takes several steps. So it
gets only what `takes` allows, and everything else goes to the ordinary pipeline.
"""

from typing import Any

from msgspec.structs import replace

from inference.engine.errors import LoadError
from inference.engine.genai.opening import open_on_best_device, reading_properties
from inference.engine.runtime import genai
from inference.kinds.generation.decoding import in_place, pipeline
from inference.kinds.generation.decoding.task import Task
from registry.contract import devices
from registry.contract.specs import Source

LEAST_STEP_TOKENS = 2048  # Longer prompts would hold up other requests for too long in one step.


class Speculator:
    def __init__(self, source: Source, draft: Source) -> None:
        self._length = source.settings.draft_tokens
        self._step_tokens = max(source.settings.max_num_batched_tokens, LEAST_STEP_TOKENS)
        self.guessed = self.accepted = 0
        self._task: Task | None = None
        self._generated = 0
        # A fixed cache that fills up during a guess makes GenAI raise. This one holds one answer.
        own = replace(
            source.settings,
            max_num_batched_tokens=self._step_tokens,
            cache_size=0,
            prompt_lookup=False,
        )
        self.pipeline = _open(replace(source, settings=own), draft)

    def takes(self, task: Task) -> bool:
        """Ask only about a task that would run alone."""
        sampling = task.command.sampling
        greedy = not task.config.do_sample and task.slots == 1
        plain = not (sampling.min_tokens or sampling.logprobs or task.command.grammar)
        fits = len(task.prompt.tokens) + self._length < self._step_tokens
        # A cancelled request stays in the pipeline until the next step.
        return greedy and plain and fits and not self.pipeline.has_non_finished_requests()

    def begin(self, task: Task) -> None:
        task.config.num_assistant_tokens = self._length
        task.config.max_ngram_size = 0  # Prompt lookup may have set it.
        self._task, self._generated = task, 0

    def runs(self, task: Task) -> bool:
        return task is self._task

    def count_step(self) -> None:
        """A step gives the guesses that were right, and one token more. The first step only reads
        the prompt, and the last may be cut short, so those two are not counted."""
        if not (task := self._task):
            return
        if task.done:
            self._task = None
        elif (new := task.generated - self._generated) and self._generated:
            self.guessed += self._length
            self.accepted += new - 1
        self._generated = task.generated


def _open(source: Source, draft: Source) -> Any:
    def open_on(device: str, properties: dict[str, Any]) -> Any:
        if source.extension:
            properties["extensions"] = [source.extension]
        own = _draft_model(source, draft, device, properties)
        with in_place.openable(source) as model:
            return pipeline.batching(model, device, source, properties | {"draft_model": own})

    return open_on_best_device(source, open_on)[0]


def _draft_model(source: Source, draft: Source, device: str, properties: dict[str, Any]) -> Any:
    def open_on(device: str, properties: dict[str, Any]) -> Any:
        with in_place.openable(draft) as folder:
            return genai().draft_model(folder, device, **properties | reading_properties(draft))

    if (chosen := source.settings.draft_device) in ("", device):
        return open_on(device, {k: v for k, v in properties.items() if k != "extensions"})
    if not devices.types(chosen) <= {"CPU", "GPU"}:
        raise LoadError(f"It can run on a CPU or a GPU, but its device is {chosen}.")
    # The model's properties may not suit another device.
    settings = replace(draft.settings, target_device=chosen, allow_cache=False)
    return open_on_best_device(replace(draft, settings=settings), open_on)[0]
