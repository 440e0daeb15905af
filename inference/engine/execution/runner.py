"""Runs batches on a compiled model, so that one bad request never fails another."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise

from msgspec.structs import replace

from inference.engine.datatypes import FLOATS
from inference.engine.errors import InvalidInput, LoadError, NotReady, ServingError
from inference.engine.execution.slot import Inputs, Outputs, Slot
from inference.engine.graph import loading
from inference.engine.graph.signatures import signature_of
from inference.engine.graph.warmup import Shapes, invent_inputs
from inference.engine.runtime import explain, ov
from registry.contract.specs import Signature, Spec

_MAX_REFUSALS = 1000


class _Compiled:
    def __init__(self, spec: Spec) -> None:
        model = _read(spec)
        compiled = loading.compile_model(model, spec.source, quick=spec.info.quick)
        advised = compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        self.signature = signature_of(model)
        self.streams = int(advised)
        devices = compiled.get_property("EXECUTION_DEVICES")  # The NPU gives a text, not a list.
        self.device: str = devices if isinstance(devices, str) else ",".join(devices)
        self.from_cache = bool(compiled.get_property("LOADED_FROM_CACHE"))
        self.slots = [
            Slot(compiled, self.signature) for _ in range(spec.source.settings.nireq or advised)
        ]
        # When an inference throws, the CPU plugin keeps that run's shapes in the compiled graph,
        # and later good requests fail too. A new infer request does not cure it; compiling does.
        self.needs_recompile = False


class Runner:
    """Each slot number is used by one thread at a time."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._compiled = _Compiled(spec)
        self._replacing = threading.Lock()
        self._refusals: dict[Shapes, str] = {}
        self.signature = self._compiled.signature
        self.device, self.from_cache = self._compiled.device, self._compiled.from_cache
        self.max_rows = spec.info.max_rows(spec.source.settings)
        self.streams = self._compiled.streams
        self.slot_count = len(self._compiled.slots)

    def warm_up(self, slot: int) -> None:
        if (shapes := self._spec.info.warmup_shapes) is not None:
            self._compiled.slots[slot].run([invent_inputs(self.signature, shapes)])

    def run_if_quick(self, slot: int, batch: Sequence[Inputs]) -> list[Outputs] | None:
        """Safe on the event loop: it runs only what takes microseconds, and else returns None."""
        info, compiled = self._spec.info, self._compiled
        if not info.quick or compiled.needs_recompile:
            return None
        if info.batchable and not all(0 < len(x) <= self.max_rows for x in batch[0]):
            return None  # A single request can be empty, or larger than a full batch.
        try:
            outputs = compiled.slots[slot].run(batch)
        except InvalidInput:
            return None
        except Exception:
            compiled.needs_recompile = True  # `run` recovers, and says what went wrong.
            return None
        return _split(outputs, batch) if len(batch) > 1 else [outputs]

    def run(
        self, slot: int, batch: Sequence[Inputs], wanted: Callable[[int], bool]
    ) -> Sequence[Outputs | ServingError]:
        """Blocks, and gives one result for each request of the batch.

        `wanted` says whether the request at an index still has someone waiting for it.
        """
        if len(batch) > 1 and not self._known_refusal(batch[0]):
            with suppress(RuntimeError, ServingError):  # One by one, the fault will show.
                if parts := _split(self._infer(slot, batch), batch):
                    return parts
        return [
            self.run_alone(slot, inputs) if wanted(index) else ServingError("Nobody is waiting.")
            for index, inputs in enumerate(batch)
        ]

    def run_alone(self, slot: int, inputs: Inputs) -> Outputs | ServingError:
        if reason := self._known_refusal(inputs):
            return self._blame(inputs, reason)
        try:
            try:
                return self._infer(slot, [inputs])
            except RuntimeError as error:
                if self._learn_refusal(inputs, explain(error)) or self.slot_count == 1:
                    raise
                # Another slot's request may have spoiled the graph, so try on one of our own.
                own = _Compiled(self._spec)
                outputs = own.slots[slot].run([inputs])
                self._compiled = own
                return self._checked(inputs, outputs)
        except RuntimeError as error:
            return self._blame(inputs, explain(error))
        except LoadError as error:
            return NotReady(f"After a failed inference, the model did not load again: {error}")
        except InvalidInput as error:
            return error

    def _known_refusal(self, inputs: Inputs) -> str | None:
        return self._refusals.get(_shapes(inputs)) if self._refusals else None

    def _learn_refusal(self, inputs: Inputs, reason: str) -> bool:
        """Remembers shapes that fail whatever their values, so that they cost one recompilation."""
        if self._spec.source.settings.stateful:
            return False  # What fails for one sequence's memory may suit another's.
        shapes = _shapes(inputs)
        model = _read(self._spec)
        try:
            model.reshape({index: ov.PartialShape(shape) for index, shape in enumerate(shapes)})
        except RuntimeError:
            kept = self._refusals if len(self._refusals) < _MAX_REFUSALS else {}
            self._refusals = {**kept, shapes: reason}
            return True
        return False

    def _checked(self, inputs: Inputs, outputs: Outputs) -> Outputs:
        at_risk = self._spec.info.stale_when_empty
        for spec, tensor, positions in zip(self.signature.inputs, inputs, at_risk, strict=False):
            if not tensor.size and any(outputs[position].size for position in positions):
                raise InvalidInput(
                    f"Input '{spec.name}' is empty, {list(tensor.shape)}, and this model has no "
                    "defined answer for that."
                )
        return outputs

    def _infer(self, slot: int, batch: Sequence[Inputs]) -> Outputs:
        while True:
            if self._compiled.needs_recompile:
                with self._replacing:
                    if self._compiled.needs_recompile:
                        self._compiled = _Compiled(self._spec)
            compiled = self._compiled
            try:
                outputs = compiled.slots[slot].run(batch)
            except RuntimeError:
                compiled.needs_recompile = True
                raise
            if not compiled.needs_recompile:
                return self._checked(batch[0], outputs)

    def _blame(self, inputs: Inputs, reason: str) -> ServingError:
        specs = self.signature.inputs
        # Floats of a fixed shape cannot be wrong, so then the fault is the device's or the model's.
        if all(s.datatype in FLOATS and all(d.fixed for d in s.shape or ()) for s in specs):
            return ServingError(f"Inference failed: {reason}")
        given = ", ".join(f"'{s.name}' {list(x.shape)}" for s, x in zip(specs, inputs, strict=True))
        return InvalidInput(
            f"The model could not run on {given}. Check that the sizes agree with each other and "
            f"are within what it was made for. OpenVINO said: {reason}"
        )


def _read(spec: Spec) -> ov.Model:
    model = loading.read_model(spec.source)
    if spec.source.place and not _same_ports(signature_of(model), spec.info.signature):
        raise LoadError(
            f"The files in '{spec.source.place}' have changed since they were checked, and the "
            "model's inputs or outputs with them. Reload the model, or put new files in a new "
            "version's folder."
        )
    return model


def _split(outputs: Outputs, batch: Sequence[Inputs]) -> list[Outputs] | None:
    """None if the outputs do not have a row for each input row after all."""
    ends = list(accumulate((len(inputs[0]) for inputs in batch), initial=0))
    if any(output.shape[:1] != (ends[-1],) for output in outputs):
        return None
    return [[output[start:end] for output in outputs] for start, end in pairwise(ends)]


def _same_ports(read: Signature, checked: Signature) -> bool:
    """An older check may have stored an input under what is now its alias."""
    names = read.input_aliases
    inputs = tuple(replace(spec, name=names.get(spec.name, spec.name)) for spec in checked.inputs)
    return (read.inputs, read.outputs) == (inputs, checked.outputs)


def _shapes(inputs: Inputs) -> Shapes:
    return tuple(tensor.shape for tensor in inputs)
