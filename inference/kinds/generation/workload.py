"""The prompts that a tuning sends to a language model."""

import random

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
_CHECKED_TOKENS = 16


class PromptWorkload(Workload):
    model: Generator
    samples = len(_PROMPTS)

    def __init__(self, spec: Spec, options: TuningOptions) -> None:
        self.model = Generator(spec)
        self._length, self._random = options.tokens, random.Random(0)
        self._ids: list[int] = []

    async def answer(self, index: int) -> Answer:
        return await self._generate(_PROMPTS[index], _CHECKED_TOKENS)

    async def request(self, client: int) -> None:
        self._ids = self._ids or (await self.model.tokenize([PROSE], False))[0][0]
        # A new prompt each time, or the prefix cache would answer for the model.
        await self._generate(self._random.choices(self._ids, k=self._length), ANSWER_TOKENS)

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
