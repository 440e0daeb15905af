"""A loaded model that remembers, from one request of a sequence to the next.

The memory travels with each request, so any slot can take any step, and none keeps anything.
"""

import asyncio
from collections.abc import Mapping

from msgspec.structs import replace

from inference.engine.datatypes import Tensor
from inference.engine.errors import InvalidInput
from inference.engine.execution.servable import Servable
from inference.engine.execution.slot import Outputs, WithMemory
from inference.engine.execution.steps import ID, SPECIAL_INPUTS, Step
from inference.engine.execution.validation import conform
from inference.engine.interfaces import KeepsSequences
from inference.engine.media.encoded import adapt
from inference.kinds.stateful.sequences import Sequences
from registry.contract.shapes import Dimension
from registry.contract.specs import Spec, TensorSpec

_ID_OUTPUT = TensorSpec(ID, SPECIAL_INPUTS[ID], (Dimension(1, 1),))


class Stateful(Servable, KeepsSequences):
    def __init__(self, spec: Spec, scan_seconds: float) -> None:
        super().__init__(spec)
        settings = spec.source.settings
        self.signature = replace(self.signature, outputs=(*self.signature.outputs, _ID_OUTPUT))
        scan_seconds = scan_seconds if settings.idle_sequence_cleanup else 0
        self.sequences = Sequences(spec.name, settings.max_sequence_number, scan_seconds)

    def submit(
        self, tensors: Mapping[str, Tensor], within: float | None = None, step: Step | None = None
    ) -> asyncio.Future[Outputs]:
        own = {name: tensor for name, tensor in tensors.items() if name not in SPECIAL_INPUTS}
        if step and len(own) < len(tensors):
            raise InvalidInput("Give the sequence either in parameters or in inputs, not in both.")
        taken = step or Step.of(tensors)
        self._require_room()
        sequence, left = self.sequences.admit(taken), False

        async def run() -> Outputs:
            nonlocal left
            async with sequence.turn:
                memory = self.sequences.recall(sequence, taken)
                inputs = conform(self.signature, await adapt(self.signature, own))
                outputs = await self._enqueue(WithMemory(inputs, memory), within)
                assert isinstance(outputs, WithMemory)
                if not future.done():  # Its client may have left in this very turn of the loop.
                    left = True
                    self.sequences.leave(sequence, taken, outputs.memory)
            return [*outputs, sequence.id_tensor]

        # Not a `finally`, since work that is cancelled before it begins never reaches one.
        def tidy(_: object) -> None:
            if not left:
                self.sequences.leave(sequence, taken, None)

        future = self._in_steps(run(), within)
        future.add_done_callback(tidy)
        return future
