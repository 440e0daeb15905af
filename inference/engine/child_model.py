"""The base of servables whose model runs in a child process, which replicas may share."""

from typing import TypeVar

from inference.engine.errors import LoadError, NotReady
from inference.engine.interfaces import Loaded
from inference.engine.isolation.messages import Failure
from inference.engine.kind import Host
from inference.process.children import ChildEnded
from inference.process.sharing.child import start_child
from registry.contract.specs import Spec

R = TypeVar("R")

_LOAD_SECONDS = 3600


class ChildModel(Loaded):
    """When the child dies, `fault` says how, and the manager loads the model again."""

    def __init__(self, spec: Spec, host: Host, module: str, claim_name: str = "") -> None:
        """Follow it with `_load`. `module` and `claim_name` are as for `start_child`."""
        self.spec, self._host = spec, host
        self._child = start_child(module, spec, host.broker, claim_name)

    def close(self) -> None:
        self._child.close()

    def _load(self, order: object, reply: type[R]) -> R:
        """Blocks until the child answers `order`. Closes the model before raising `LoadError`."""
        self._child.send(order)
        try:
            replies = self._child.receive(reply | Failure, _LOAD_SECONDS)
        except ChildEnded as ended:
            reason = ended.sentence
        else:
            if replies and isinstance(started := replies[0], reply):
                self._child.watch(self._report_death)
                return started
            reason = replies[0].message if replies else f"It did not load within {_LOAD_SECONDS} s."
        self.close()
        raise LoadError(reason)

    def _kill_as_hung(self, seconds: float) -> None:
        self.fault = f"Its process hung for {seconds:g} s."
        self._child.kill()

    def _restarting(self) -> NotReady:
        return NotReady(f"Model '{self.spec.name}' is restarting. {self.fault}".strip())

    def _report_death(self, ended: ChildEnded) -> None:
        self.fault = self.fault or ended.sentence
        self._host.on_fault()
