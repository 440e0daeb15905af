"""The synthetic requests that a tuning sends to a model."""

from inference.engine.datatypes import Tensor
from inference.engine.errors import LoadError
from inference.engine.graph.warmup import invent_inputs
from inference.engine.interfaces import Loaded, TakesTensors
from inference.engine.runtime import core
from registry.tuning.records import TuningOptions

Answer = str | list[Tensor]  # A language model's text, or a request's outputs.

PROSE = "the old man and his dog went down to the sea at night to look for a small red boat"


class Workload:
    model: Loaded
    samples = 4

    async def answer(self, index: int) -> Answer:
        """Sends the sample request `index`, which is the same in every trial."""
        raise NotImplementedError

    async def request(self, client: int) -> None:
        await self.answer(client % self.samples)

    def precision(self) -> str:
        name, device = "INFERENCE_PRECISION_HINT", self.model.device
        if chosen := self.model.spec.source.settings.plugin_config.get(name):
            return str(chosen).lower()
        try:
            return str(core().get_property(device, name).to_string())
        except RuntimeError:  # There are several devices, or the device lacks this property.
            return ""


class TensorWorkload(Workload):
    model: TakesTensors

    def __init__(self, model: Loaded, options: TuningOptions) -> None:
        if not isinstance(model, TakesTensors):
            model.close()
            raise LoadError(f"A model of kind {model.spec.info.kind} cannot be tuned.")
        self.model, signature = model, model.signature
        names = [each.name for each in signature.inputs]
        shapes = tuple(options.shapes[name] for name in names)
        self._inputs = [
            dict(zip(names, invent_inputs(signature, shapes, seed), strict=True))
            for seed in range(self.samples)
        ]

    async def answer(self, index: int) -> Answer:
        return list(await self.model.submit(self._inputs[index]))
