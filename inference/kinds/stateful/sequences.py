"""The open sequences of a stateful model. Only the event loop touches them."""

import asyncio
import secrets
import weakref
from dataclasses import dataclass, field

import numpy as np

from inference.engine.datatypes import Tensor, strings
from inference.engine.errors import (
    InvalidInput,
    SequenceEnding,
    SequenceExists,
    SequenceNotFound,
    TooManySequences,
)
from inference.engine.execution.slot import SequenceState
from inference.engine.execution.steps import CONTROL, ID, SequenceId, Step

MAX_ID_BYTES = 256


@dataclass(eq=False)
class Sequence:
    id: SequenceId
    state: SequenceState | None = None  # None until its first step has succeeded.
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # First come, first served.
    steps: int = 0  # Requests that are admitted and not yet finished.
    ending: bool = False
    idle: bool = False  # Unused since the last scan.

    @property
    def id_tensor(self) -> Tensor:
        return strings([self.id]) if isinstance(self.id, bytes) else np.array([self.id], np.uint64)


class Sequences:
    def __init__(self, model: str, limit: int, scan_seconds: float) -> None:
        self._model, self._limit, self._scan_seconds = model, limit, scan_seconds
        self._open: dict[SequenceId, Sequence] = {}
        self._scanning = False

    def __len__(self) -> int:
        return len(self._open)

    def admit(self, step: Step) -> Sequence:
        """Finds or starts the step's sequence. `finish` must follow, however the step ends."""
        if isinstance(step.id, bytes) and len(step.id) > MAX_ID_BYTES:
            raise InvalidInput(f"A {ID} has at most {MAX_ID_BYTES} bytes.")
        if not (step.id or step.start):
            raise InvalidInput(
                f"Model '{self._model}' is stateful, so a request needs the {ID} of an open "
                f"sequence. To start one, send the input {CONTROL} as [1], or the parameter "
                "sequence_start."
            )
        sequence = self._open.get(step.id)
        if sequence and sequence.ending:
            raise SequenceEnding(f"{self._named(step.id)} is ending, and takes no more requests.")
        if sequence and step.start:
            raise SequenceExists(
                f"{self._named(step.id)} is open already. End it, or start with another id or none."
            )
        if not (sequence or step.start):
            raise self._missing(step.id)
        sequence = sequence or self._start(step.id)
        sequence.steps += 1
        sequence.ending = step.end
        return sequence

    def state_before(self, sequence: Sequence, step: Step) -> SequenceState:
        """The state that a step begins with. Call it while holding the sequence's lock."""
        if sequence.state is None and not step.start:
            raise self._missing(sequence.id)  # It queued behind a start that failed.
        return sequence.state or {}

    def finish(self, sequence: Sequence, step: Step, state: SequenceState | None) -> None:
        """For a failed step, `state` is None and the sequence stays as it was before the step."""
        sequence.steps -= 1
        sequence.idle = False
        if state is not None:
            sequence.state = state
        if step.start if state is None else step.end:
            del self._open[sequence.id]
        elif step.end:
            sequence.ending = False

    def scan(self) -> None:
        """Drops the sequences that have not been used since the previous scan."""
        self._open = {key: each for key, each in self._open.items() if each.steps or not each.idle}
        for sequence in self._open.values():
            sequence.idle = True

    def _start(self, identity: SequenceId) -> Sequence:
        if len(self._open) >= self._limit:
            raise TooManySequences(
                f"Model '{self._model}' has {self._limit} open sequences, which is its limit. End "
                "one, or raise max_sequence_number."
            )
        while not identity or identity in self._open:
            # Random, because a counter would restart after a reload and hand a client another
            # client's sequence. JavaScript's numbers are exact up to 53 bits.
            identity = secrets.randbits(53)
        sequence = self._open[identity] = Sequence(identity)
        self._plan_scan()
        return sequence

    def _plan_scan(self) -> None:
        if self._scan_seconds and self._open and not self._scanning:
            self._scanning = True
            # A weak reference, or the timer would keep an unloaded model's states in memory.
            asyncio.get_running_loop().call_later(
                self._scan_seconds, self._on_scan_timer, weakref.ref(self)
            )

    @staticmethod
    def _on_scan_timer(reference: "weakref.ref[Sequences]") -> None:
        if (sequences := reference()) is not None:
            sequences._scanning = False
            sequences.scan()
            sequences._plan_scan()

    def _missing(self, identity: SequenceId) -> SequenceNotFound:
        return SequenceNotFound(
            f"{self._named(identity)} is not open. It never started, has ended, was idle for too "
            "long, was lost when the model was reloaded or replaced, or is on another server "
            "behind a load balancer. Start it again."
        )

    def _named(self, identity: SequenceId) -> str:
        shown = identity if isinstance(identity, int) else f"'{identity.decode(errors='replace')}'"
        return f"Sequence {shown} of '{self._model}'"
