"""A loaded model that keeps state from one request of a sequence to the next.

The state is passed with each request, so any slot can run any step, and no slot keeps state.
"""

import asyncio
from collections.abc import Mapping

from msgspec.structs import replace

from inference.engine import quotas
from inference.engine.datatypes import Tensor
from inference.engine.errors import InvalidInput
from inference.engine.execution.servable import Servable
from inference.engine.execution.slot import Outputs, WithState
from inference.engine.execution.steps import ID, SPECIAL_INPUTS, Step
from inference.engine.execution.validation import conform
from inference.engine.interfaces import KeepsSequences
from inference.engine.kind import Host
from inference.engine.media.encoded import adapt
from inference.kinds.stateful.sequences import Sequences
from registry.contract.shapes import Dimension
from registry.contract.specs import Spec, TensorSpec

_ID_OUTPUT = TensorSpec(ID, SPECIAL_INPUTS[ID], (Dimension(1, 1),))


class Stateful(Servable, KeepsSequences):
    def __init__(self, spec: Spec, host: Host) -> None:
        super().__init__(spec, host)
        settings = spec.source.settings
        self.signature = replace(self.signature, outputs=(*self.signature.outputs, _ID_OUTPUT))
        scan_seconds = host.sequence_scan_seconds if settings.idle_sequence_cleanup else 0
        self.sequences = Sequences(spec.name, settings.max_sequence_number, scan_seconds)

    def run_on_caller_thread(self, tensors: Mapping[str, Tensor]) -> None:
        """Declines every request, because only the event loop may touch the sequences."""

    def submit(
        self,
        tensors: Mapping[str, Tensor],
        max_seconds: float | None = None,
        step: Step | None = None,
    ) -> asyncio.Future[Outputs]:
        model_inputs = {
            name: tensor for name, tensor in tensors.items() if name not in SPECIAL_INPUTS
        }
        if step and len(model_inputs) < len(tensors):
            raise InvalidInput("Give the sequence either in parameters or in inputs, not in both.")
        current = step or Step.of(tensors)
        self._check_preparing_limit()
        quotas.refuse_if_full()  # Once the step has run, its answer has to be sent.
        sequence, finished = self.sequences.admit(current), False

        async def run() -> Outputs:
            nonlocal finished
            async with sequence.lock:
                state = self.sequences.state_before(sequence, current)
                inputs = conform(self.signature, await adapt(self.signature, model_inputs))
                outputs = await self._enqueue(WithState(inputs, state), max_seconds)
                assert isinstance(outputs, WithState)
                # The request may have been cancelled in this turn of the loop.
                if not future.done():
                    finished = True
                    self.sequences.finish(sequence, current, outputs.state)
            return [*outputs, sequence.id_tensor]

        # Not a `finally`, since work that is cancelled before it begins never reaches one.
        def finish_if_failed(_: object) -> None:
            if not finished:
                self.sequences.finish(sequence, current, None)

        future = self._prepare_and_run(run(), max_seconds)
        future.add_done_callback(finish_if_failed)
        return future
