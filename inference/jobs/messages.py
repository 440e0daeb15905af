"""The requests that a worker sends to a job's child process, and the child's replies."""

import msgspec

from registry.contract.gates import Difference, Result
from registry.contract.optimizations import Findings, Limits
from registry.contract.specs import ModelInfo, Route, Source
from registry.importers import Package
from registry.tuning.records import Plan, Point, TuningOptions


class Download(msgspec.Struct):
    repository: str
    commit: str
    paths: list[str]
    scratch: str
    max_bytes: int


class Conversion(msgspec.Struct):
    folder: str
    weight_format: str
    scratch: str
    max_bytes: int


class Experiment(msgspec.Struct):
    source: Source  # With the settings to try.
    info: ModelInfo  # From the check of the model's current settings, which are the baseline.
    options: TuningOptions
    plan: Plan
    point_seconds: float
    reference: str  # The file with the baseline's answers.


class Examination(msgspec.Struct):
    name: str
    own: dict[str, Route]  # What to load for the version.
    baseline: dict[str, Route] | None
    folder: str  # It has a file for each example, named by its index.
    count: int
    shows_all: bool


class OptimizationOrder(msgspec.Struct):
    name: str
    routes: dict[str, Route]  # What to load for the original.
    folder: str  # As in an `Examination`.
    count: int
    limits: Limits
    scratch: str
    max_bytes: int


class Message(msgspec.Struct):
    """A step or its progress; or, as the last message, an error or a result."""

    step: str = ""
    progress: float | None = None
    error: str = ""
    info: ModelInfo | None = None
    cache_entry: str = ""  # With `info`: the compile cache entry to share with other machines.
    package: Package | None = None
    points: tuple[Point, ...] = ()
    result: Result | None = None
    differences: tuple[Difference, ...] = ()
    findings: Findings | None = None
