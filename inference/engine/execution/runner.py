"""Runs batches on a compiled model, so that one bad request never fails another.

It recovers in three ways:
- `run` repeats a failed batch one request at a time.
- `RecompilingModel` compiles again after a failed inference, and can retry on a new copy.
- `RefusedShapes` remembers shapes that can never run, so that they fail without an inference.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from itertools import accumulate, pairwise

import msgspec

from inference.engine import memory
from inference.engine.datatypes import FLOATS
from inference.engine.errors import InvalidInput, LoadError, NotReady, OutOfMemory, ServingError
from inference.engine.execution.compiled import RecompilingModel
from inference.engine.execution.executors import ExitSafeExecutor
from inference.engine.execution.refusals import RefusedShapes
from inference.engine.execution.slot import Inputs, Outputs
from inference.engine.graph.warmup import invent_inputs
from inference.engine.runtime import as_load_error, explain
from registry.contract.sizes import format_size
from registry.contract.specs import Signature, Spec


class Description(msgspec.Struct):
    """What only a compiled model can tell."""

    signature: Signature
    device: str
    from_cache: bool
    streams: int
    slot_count: int


class Runner:
    """Any thread may call it. A slot runs one batch at a time."""

    def __init__(self, spec: Spec, spare_bytes: Callable[[], int] = lambda: 1 << 62) -> None:
        """`spare_bytes` is the memory that one inference may take."""
        self._spec, self._spare_bytes = spec, spare_bytes
        self._bytes_per_value = spec.info.safety.bytes_per_value if spec.info.safety else 0
        self._model, self._refused = RecompilingModel(spec), RefusedShapes(spec)
        compiled = self._model.current
        self.signature = compiled.signature
        self.device, self.from_cache = compiled.device, compiled.from_cache
        self.max_rows = spec.info.max_rows(spec.source.settings)
        self.slot_count = len(compiled.slots)
        self.description = Description(
            self.signature, self.device, self.from_cache, compiled.streams, self.slot_count
        )

    def warm_up(self, slot: int) -> None:
        if (shapes := self._spec.info.warmup_shapes) is not None:
            self._model.current.slots[slot].run([invent_inputs(self.signature, shapes)])

    def run_inline(self, slot: int, batch: Sequence[Inputs]) -> list[Outputs] | None:
        """Runs a batch that is known to be quick, so it is safe on the event loop.

        Returns None if the batch has to go to `run`, on a thread.
        """
        info, compiled = self._spec.info, self._model.current
        if not info.quick or compiled.needs_recompile:
            return None
        if info.batchable and not all(0 < len(x) <= self.max_rows for x in batch[0]):
            return None  # A single request can be empty, or larger than a full batch.
        if not (lock := self._model.slot_locks[slot]).acquire(False):
            return None  # The model is freeing its buffers.
        try:
            outputs = compiled.slots[slot].run(batch)
        except InvalidInput:
            return None
        except Exception:
            compiled.needs_recompile = True  # `run` recovers, and says what went wrong.
            return None
        finally:
            lock.release()
        return _split(outputs, batch) if len(batch) > 1 else [outputs]

    def run(
        self, slot: int, batch: Sequence[Inputs], wanted: Callable[[int], bool]
    ) -> Sequence[Outputs | ServingError]:
        """Blocks, and gives one result for each request of the batch.

        `wanted` says whether the request at an index still has someone waiting for it.
        """
        if len(batch) > 1 and not (self._refused.reason(batch[0]) or self._too_large(batch)):
            with suppress(RuntimeError, ServingError):  # Running each alone finds the bad request.
                outputs = self._checked(batch[0], self._model.infer(slot, batch))
                if parts := _split(outputs, batch):
                    return parts
        return [
            self.run_alone(slot, inputs) if wanted(index) else ServingError("Nobody is waiting.")
            for index, inputs in enumerate(batch)
        ]

    def run_alone(self, slot: int, inputs: Inputs) -> Outputs | ServingError:
        if reason := self._refused.reason(inputs):
            return self._error_for(inputs, reason)
        if self._bytes_per_value and (refusal := self._too_large([inputs])):
            return refusal
        try:
            try:
                outputs = self._model.infer(slot, [inputs])
            except RuntimeError as error:
                if self._refused.learn(inputs, explain(error)) or self.slot_count == 1:
                    raise
                # The fault may lie with a request that failed in another slot at the same time.
                outputs = self._model.infer_on_new_copy(slot, inputs)
            return self._checked(inputs, outputs)
        except RuntimeError as error:
            return self._error_for(inputs, explain(error))
        except LoadError as error:
            return NotReady(f"After a failed inference, the model did not load again: {error}")
        except InvalidInput as error:
            return error

    def _too_large(self, batch: Sequence[Inputs]) -> OutOfMemory | None:
        """Nothing can stop an inference in the server's process, so we judge its size first."""
        need = int(
            self._bytes_per_value * sum(tensor.size for inputs in batch for tensor in inputs)
        )
        if need <= memory.LEAST_SPARE_BYTES or need <= (spare := self._spare_bytes()):
            return None
        return OutOfMemory(
            f"This request would take about {format_size(need)} of memory, and an inference may "
            f"take {format_size(spare)}. Send fewer rows, or raise --memory_budget."
        )

    def _checked(self, inputs: Inputs, outputs: Outputs) -> Outputs:
        """For an empty input, some models leave the previous request's data in an output."""
        at_risk = self._spec.info.stale_when_empty
        for spec, tensor, positions in zip(self.signature.inputs, inputs, at_risk, strict=False):
            if not tensor.size and any(outputs[position].size for position in positions):
                raise InvalidInput(
                    f"Input '{spec.name}' is empty, {list(tensor.shape)}, and this model has no "
                    "defined answer for that."
                )
        return outputs

    def _error_for(self, inputs: Inputs, reason: str) -> ServingError:
        specs = self.signature.inputs
        # Float inputs of a fixed shape are always valid, so the device or the model is at fault.
        if all(s.datatype in FLOATS and all(d.fixed for d in s.shape or ()) for s in specs):
            return ServingError(f"Inference failed: {reason}")
        given = ", ".join(f"'{s.name}' {list(x.shape)}" for s, x in zip(specs, inputs, strict=True))
        return InvalidInput(
            f"The model could not run on {given}. Check that the sizes agree with each other and "
            f"are within what it was made for. OpenVINO said: {reason}"
        )


def warm_up(runner: Runner) -> None:
    """Each slot runs on a thread of its own, because each thread gets its own OpenVINO stream."""
    with ExitStack() as threads, as_load_error("The warm-up failed"):
        for slot in range(runner.slot_count):
            thread = threads.enter_context(ExitSafeExecutor(1, "vinoteca-slot"))
            # The invented input may hold an index out of range, which older checks did not notice.
            with suppress(InvalidInput):
                thread.submit(runner.warm_up, slot).result()


def _split(outputs: Outputs, batch: Sequence[Inputs]) -> list[Outputs] | None:
    """None if the outputs do not have a row for each input row after all."""
    ends = list(accumulate((len(inputs[0]) for inputs in batch), initial=0))
    if any(output.shape[:1] != (ends[-1],) for output in outputs):
        return None
    return [[output[start:end] for output in outputs] for start, end in pairwise(ends)]
