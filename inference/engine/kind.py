"""What a folder of `inference/kinds/` exports.

Every process imports every kind's `__init__.py`, the command line too. So those files and this
one import OpenVINO, NumPy and the rest of the engine only inside the methods that need them.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from registry.contract import isolation, kinds
from registry.contract.kinds import KindDescription, Panel

if TYPE_CHECKING:
    from pathlib import Path

    from inference.engine.check import Candidate
    from inference.engine.interfaces import Loaded
    from inference.engine.isolation.supervisor import Supervisor
    from inference.engine.workload import Workload
    from registry.contract.serving import Settings
    from registry.contract.specs import ModelInfo, Signature, Source, Spec
    from registry.tuning.records import TuningOptions

# Takes a model's name, a version and a split draw (see `Split.pick`).
Obtain = Callable[[str, int | None, float], Awaitable["Loaded"]]


class Host(NamedTuple):
    """The pool's services for a servable. A check or a tuning has no pool, and uses the
    defaults."""

    # A servable calls this, from any thread, after setting its `fault`.
    on_fault: Callable[[], None] = lambda: None
    obtain: Obtain | None = None  # Finds or loads another model of the pool.
    sequence_scan_seconds: float = 0
    supervisor: Supervisor | None = None  # Without one, every graph runs in this process.
    # Whether `isolation: auto` may use a model process. The library's default is not to.
    isolates: bool = False
    broker: Path | None = None  # Set if the server has several replicas, which share processes.


NO_HOST = Host()


class Kind(KindDescription):
    # False if loading compiles nothing, and instead runs the operator's code, which may hang.
    compiles = True
    # Whether the replicas of a server share one process for any such model, however small.
    always_shared = False
    # Whether a tuning repeats the check for each set of settings that it tries.
    check_each_trial = True

    def panel(self, title: str, script: str, function: str, **options: Any) -> Panel:
        """`script` is a file in the folder's `static/`."""
        folder = type(self).__module__.split(".")[2]
        return Panel(title, f"kinds/{folder}/{script}", function, options)

    def recognizes(self, candidate: Candidate) -> bool:
        """Whether an unchecked version is of this kind. The first kind to say yes checks it."""
        if candidate.chosen_kind:
            return candidate.chosen_kind in self.names
        return bool(self.graphs) and candidate.has_graphs(self.graphs)

    def check(self, candidate: Candidate) -> ModelInfo:
        """Runs the model as a replica will, and measures its memory. Raises `LoadError`."""
        raise NotImplementedError

    def load(self, spec: Spec, host: Host) -> Loaded:
        raise NotImplementedError

    def is_shared(self, spec: Spec) -> bool:
        """Whether the replicas of a server share one copy of the model."""
        return self.always_shared or isolation.is_worth_sharing(spec)

    def workload(self, spec: Spec, options: TuningOptions) -> Workload:
        """The model, loaded, with the requests that a tuning sends to it."""
        from inference.engine.workload import TensorWorkload

        return TensorWorkload(self.load(spec, NO_HOST), options)

    def text_length(self, signature: Signature, source: Source) -> int | None:
        """The length to which texts are padded on a device that needs static shapes.

        0 forbids padding. None means that the model is not of this kind, so the next is asked.
        """
        return None


class TaskKind(Kind):
    """A tensor model that can also do a task. It reports the kind tensor, and keeps its routes."""

    task: str  # Hugging Face's name for it.
    groups: tuple[str, ...] = ()  # The groups of settings that apply, besides a tensor model's.

    def owns(self, info: ModelInfo, settings: Settings | None) -> bool:
        return info.task == self.task

    def setting_groups(self, info: ModelInfo | None) -> tuple[str, ...]:
        return self.groups

    def routes(self, name: str, info: ModelInfo) -> str:
        return f"{super().routes(name, info)} or /v2/models/{name}/infer"


def all_kinds() -> list[Kind]:
    return [kind for kind in kinds.table if isinstance(kind, Kind)]


def kind_of(spec: Spec) -> Kind:
    kind = kinds.of(spec.info, spec.source.settings)
    return kind if isinstance(kind, Kind) else _Unknown()


class _Unknown(Kind):
    def load(self, spec: Spec, host: Host) -> Loaded:
        from inference.engine.errors import LoadError

        raise LoadError(f"This release cannot serve models of kind {spec.info.kind}. Upgrade it.")
