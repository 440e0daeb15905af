"""For each kind of model, the invented requests that a trial sends."""

import random
from itertools import cycle, islice

from inference.engine.check import check_model_files
from inference.engine.execution.servable import Servable
from inference.engine.graph.warmup import invent_inputs
from inference.engine.runtime import core
from inference.jobs.messages import Experiment
from inference.jobs.tuning.agreement import Answer
from inference.kinds.encoder.encoder import Encoder
from inference.kinds.generation.generator import Generator
from inference.kinds.generation.messages import Prompt, Sampling
from registry.contract.serving import RERANK
from registry.contract.specs import Spec
from registry.tuning.records import ANSWER_TOKENS, Order

_PROSE = "the old man and his dog went down to the sea at night to look for a small red boat"
# Each has one obvious continuation, so that rounding alone does not tip a near tie.
_RUNS = (
    "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11,",
    "a b c d e f g a b c d e f g a b c d e f g a b",
    "red green blue red green blue red green blue red",
    "The cat sat on the mat. The cat sat on the mat. The cat sat on the mat. The",
)
_CHECKED_TOKENS = 16


class Workload:
    model: Servable | Generator
    samples = len(_RUNS)

    async def answer(self, index: int) -> Answer:
        """The same request for the same index, in every trial."""
        raise NotImplementedError

    async def request(self, client: int) -> None:
        await self.answer(client % self.samples)

    def precision(self) -> str:
        name, device = "INFERENCE_PRECISION_HINT", self.model.device
        if chosen := self.model.spec.source.settings.plugin_config.get(name):
            return str(chosen).lower()
        try:
            return str(core().get_property(device, name).to_string())
        except RuntimeError:  # Several devices, or one that does not tell.
            return ""


class _Tensors(Workload):
    model: Servable

    def __init__(self, spec: Spec, order: Order) -> None:
        self.model = Servable(spec)
        signature = self.model.signature
        names = [each.name for each in signature.inputs]
        shapes = tuple(order.shapes[name] for name in names)
        self._inputs = [
            dict(zip(names, invent_inputs(signature, shapes, seed), strict=True))
            for seed in range(self.samples)
        ]

    async def answer(self, index: int) -> Answer:
        return list(await self.model.submit(self._inputs[index]))


class _Texts(Workload):
    """Its words are short and common, so each is about one token."""

    model: Encoder

    def __init__(self, spec: Spec, order: Order) -> None:
        self.model = Encoder(spec)
        self._texts = [
            " ".join(islice(cycle(_PROSE.split()), start, start + order.tokens))
            for start in range(self.samples)
        ]

    async def answer(self, index: int) -> Answer:
        texts = [self._texts[index]]
        if self.model.spec.info.kind == RERANK:
            return [(await self.model.rerank("a boat", texts, truncate=True)).values]
        return [(await self.model.embed(texts, truncate=True)).values]


class _Prompts(Workload):
    model: Generator

    def __init__(self, spec: Spec, order: Order) -> None:
        self.model = Generator(spec)
        self._length, self._random = order.tokens, random.Random(0)
        self._ids: list[int] = []

    async def answer(self, index: int) -> Answer:
        return await self._generate(_RUNS[index], _CHECKED_TOKENS)

    async def request(self, client: int) -> None:
        self._ids = self._ids or (await self.model.tokenize([_PROSE], False))[0][0]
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


def open_workload(experiment: Experiment) -> Workload:
    source, info = experiment.source, experiment.info
    if experiment.plan.changes and not info.generation:
        # As the check will, since settings decide whether it is batched, or run on the loop.
        info = check_model_files(source, lambda step: None)
    spec = Spec(name="trial", version=1, source=source, info=info, job=0)
    if info.generation:
        return _Prompts(spec, experiment.order)
    return (_Texts if info.encoder else _Tensors)(spec, experiment.order)
