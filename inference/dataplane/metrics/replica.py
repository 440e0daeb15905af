"""One replica's metrics at one moment. Replicas that share a port exchange them as JSON."""

import msgspec

from inference.engine.execution.meter import Durations, Meter
from registry.contract.latency import BOUNDS
from registry.contract.specs import Faults, Monitoring

# A request's labels: API, method, model, version (0 if none was reached) and interface.
Call = tuple[str, str, str, int, str]


class CallCounts(msgspec.Struct):
    successes: list[int] = msgspec.field(default_factory=lambda: [0] * (len(BOUNDS) + 1))
    microseconds: float = 0.0
    failures: int = 0
    hang_ups: int = 0  # Disconnects. They are included in `failures`.
    faults: int = 0  # The failures that were not the caller's.
    prompt_tokens: int = 0
    generated_tokens: int = 0


class TextCounts(msgspec.Struct):
    """A request is rejected if it fails before it reaches its model, and accepted otherwise."""

    accepted: int = 0
    rejected: int = 0
    errors: int = 0  # Accepted requests that then failed.
    responses: int = 0
    events: Durations = msgspec.field(default_factory=Durations)
    first_tokens: Durations = msgspec.field(default_factory=Durations)


class ServableMetrics(msgspec.Struct):
    """A loaded servable."""

    name: str
    version: int
    device: str
    methods: list[tuple[str, str, str]]  # Each API, method and interface that it answers.
    gauges: dict[str, int]  # By the metric's name.


class VersionCounts(msgspec.Struct):
    """Counts of one model's versions."""

    wanted: int
    loaded: int  # How many of the wanted versions are loaded.


class RegistryCounts(msgspec.Struct):
    """What the database says."""

    revision_lag: int
    workers: dict[str, int]  # By status.
    jobs: dict[str, int]  # By state.


class Disk(msgspec.Struct):
    free: int
    size: int


class Health(msgspec.Struct):
    counts: RegistryCounts | None  # None while the database cannot be read.
    disks: dict[str, Disk]  # By folder.


class ReplicaMetrics(msgspec.Struct, kw_only=True):
    calls: list[tuple[Call, CallCounts]] = []
    texts: list[tuple[Call, TextCounts]] = []
    meters: list[tuple[str, int, Meter]] = []
    faults: list[tuple[str, int, Faults]] = []
    dropped: dict[str, int] = {}  # What the request log has left out: entries and bodies.

    live: bool = False
    loaded: list[ServableMetrics] = []
    open_texts: dict[str, int] = {}  # Accepted requests that have not ended, by model.
    models: dict[str, VersionCounts] = {}
    health: Health | None = None  # None on a server without a registry.
    memory_used: int = 0
    memory_budget: int = 0
    monitoring: Monitoring = Monitoring()

    def counters_only(self) -> "ReplicaMetrics":
        """The part that is kept after the replica has died: its counters, but not its gauges."""
        return ReplicaMetrics(
            calls=self.calls,
            texts=self.texts,
            meters=self.meters,
            faults=self.faults,
            dropped=self.dropped,
        )
