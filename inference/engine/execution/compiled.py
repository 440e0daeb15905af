"""A compiled model with its infer requests, and its replacement after a failed inference.

When an inference throws, the CPU plugin keeps that run's shapes in the compiled graph, and later
good requests fail too. A new infer request does not cure that, but compiling again does.
"""

import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from inference.engine import memory
from inference.engine.errors import LoadError
from inference.engine.execution.shrinking import Shrinker
from inference.engine.execution.slot import Inputs, Outputs, Slot
from inference.engine.graph import loading
from inference.engine.graph.signatures import signature_of
from inference.engine.runtime import ov
from registry.contract.runtimes import ONNX_RUNTIME
from registry.contract.specs import Signature, Spec

if TYPE_CHECKING:
    from inference.engine.onnx_runtime.session import Session


class Compilation:
    def __init__(self, spec: Spec) -> None:
        model = read_unchanged(spec)
        compiled = loading.compile_model(model, spec.source, inline=spec.info.quick)
        advised = compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        self.signature = signature_of(model)
        self.streams = int(advised)
        devices = compiled.get_property("EXECUTION_DEVICES")  # The NPU gives a text, not a list.
        self.device: str = devices if isinstance(devices, str) else ",".join(devices)
        self.from_cache = bool(compiled.get_property("LOADED_FROM_CACHE"))
        self.slots = [
            Slot(compiled, self.signature) for _ in range(spec.source.settings.nireq or advised)
        ]
        self.needs_recompile, self.dynamic, self._compiled = False, model.is_dynamic(), compiled

    def shrink(self) -> None:
        """Frees the buffers that inferences have grown. No slot may be running."""
        self.slots = [Slot(self._compiled, self.signature) for _ in self.slots]
        self._compiled.release_memory()


class RecompilingModel:
    """Any thread may call it."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._replacing = threading.Lock()
        self.current = _load(spec)
        self.slot_locks = [threading.Lock() for _ in self.current.slots]
        self._shrinker = Shrinker(self._shrink)

    def infer(self, slot: int, batch: Sequence[Inputs]) -> Outputs:
        """Recompiles first if an earlier inference failed. That can raise `LoadError`."""
        while True:
            if self.current.needs_recompile:
                with self._replacing:
                    if self.current.needs_recompile:
                        self.current = Compilation(self._spec)
            with self.slot_locks[slot]:
                compiled, started = self.current, time.monotonic()
                try:
                    outputs = compiled.slots[slot].run(batch)
                except RuntimeError:
                    compiled.needs_recompile = True
                    raise
                finally:
                    if compiled.dynamic:
                        self._shrinker.ran(time.monotonic() - started)
            # If another slot failed meanwhile, these outputs may be wrong, so run again.
            if not compiled.needs_recompile:
                return outputs

    def infer_on_new_copy(self, slot: int, inputs: Inputs) -> Outputs:
        """No other request can disturb this run. If it succeeds, the copy serves from then on."""
        copy = Compilation(self._spec)
        outputs = copy.slots[slot].run([inputs])
        self.current = copy
        return outputs

    def _shrink(self) -> bool:
        with ExitStack() as held, suppress(RuntimeError):  # Not every device can free its buffers.
            for lock in self.slot_locks:
                if not lock.acquire(timeout=0.05):  # Waiting longer would hold up the other slots.
                    return False
                held.callback(lock.release)
            self.current.shrink()
        memory.release_to_os()
        return True


def _load(spec: Spec) -> "Compilation | Session":
    if spec.info.runtime != ONNX_RUNTIME:
        return Compilation(spec)
    from inference.engine.onnx_runtime.session import Session

    session = Session(spec.source, inline=spec.info.quick)
    if spec.source.place:
        _require_same_ports(session.signature, spec)
    return session


def read_unchanged(spec: Spec) -> ov.Model:
    model = loading.read_model(spec.source)
    if spec.source.place:
        _require_same_ports(signature_of(model), spec)
    return model


def _require_same_ports(read: Signature, spec: Spec) -> None:
    """The owner of a config file may have overwritten the model's files since their check."""
    if not _same_ports(read, spec.info.signature):
        raise LoadError(
            f"The files in '{spec.source.place}' have changed since they were checked, and the "
            "model's inputs or outputs with them. Reload the model, or put new files in a new "
            "version's folder."
        )


def _same_ports(read: Signature, checked: Signature) -> bool:
    """An older check may have stored an input under what is now its alias."""
    names = read.input_aliases
    inputs = tuple(replace(spec, name=names.get(spec.name, spec.name)) for spec in checked.inputs)
    return (read.inputs, read.outputs) == (inputs, checked.outputs)
