"""The prompts that a tuning sends to a language model."""

import itertools
import random
from collections.abc import Iterator

from inference.engine.text.types import Prompt, Sampling
from inference.engine.workload import PROSE, Answer, Workload
from inference.kinds.generation.generator import Generator
from registry.contract.specs import Spec
from registry.tuning.records import ANSWER_TOKENS, TuningOptions

# Each prompt has one obvious continuation, so that rounding errors cannot change the answer.
_PROMPTS = (
    "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11,",
    "a b c d e f g a b c d e f g a b c d e f g a b",
    "red green blue red green blue red green blue red",
    "The cat sat on the mat. The cat sat on the mat. The cat sat on the mat. The",
)
# How often a draft model is right depends on the text, and invented words would tell nothing.
_OPENINGS = (
    "\n\nRainbows form when",
    "\n\nTo bake a loaf of bread at home, first",
    "\n\nThe bicycle was invented in",
    "\n\nDear Anna, I am writing to tell you that",
    "\n\nA hash table is a data structure that",
)
_CHECKED_TOKENS = 16


class PromptWorkload(Workload):
    model: Generator
    samples = len(_PROMPTS)

    def __init__(self, spec: Spec, options: TuningOptions) -> None:
        self.model = Generator(spec)
        self._length, self._random = options.tokens, random.Random(0)
        self._ids: list[int] = []
        self._texts = _OPENINGS if spec.source.settings.draft_model else ()
        self._openings: Iterator[list[int]] = itertools.repeat([])

    async def answer(self, index: int) -> Answer:
        return await self._generate(_PROMPTS[index], _CHECKED_TOKENS)

    async def request(self, client: int) -> None:
        if not self._ids:
            self._ids, *openings = (await self.model.tokenize([PROSE, *self._texts], False))[0]
            self._openings = itertools.cycle(openings or [[]])
        # A new prompt each time, or the prefix cache would answer for the model.
        prompt = self._random.choices(self._ids, k=self._length) + next(self._openings)
        await self._generate(prompt[-self._length :], ANSWER_TOKENS)

    def precision(self) -> str:
        return ""  # Texts are compared exactly.

    async def _generate(self, prompt: Prompt, tokens: int) -> str:
        greedy = Sampling(
            max_tokens=tokens, temperature=0, ignore_eos=True, skip_special_tokens=False
        )
        generation = await self.model.generate([prompt], greedy)
        try:
            return "".join([piece.text async for pieces in generation for piece in pieces])
        finally:
            generation.close()
