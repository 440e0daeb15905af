"""Checks a model as a replica will use it. A bad file can crash OpenVINO, so jobs run this in a
process of its own."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from inference.engine.errors import LoadError, Unsupported
from inference.engine.graph import loading
from inference.engine.graph.onnx_files import outline
from inference.engine.graph.signatures import signature_of
from inference.engine.kind import all_kinds
from inference.engine.runtime import ov
from inference.engine.side_files import graph_source, sibling_graphs
from registry.contract import isolation, runtimes
from registry.contract.kinds import TENSOR
from registry.contract.specs import ModelInfo, Signature, Source, Spec

if TYPE_CHECKING:
    from inference.engine.onnx_runtime.session import Session

_NEEDS_PRECISION = "Its features may be unscaled, and so need more precision than OpenVINO keeps."


class Candidate:
    """A version that is being checked. Its graph is read when a kind first asks for it."""

    def __init__(
        self, source: Source, report: Callable[[str], None], runtime_reason: str = ""
    ) -> None:
        """With a `runtime_reason`, ONNX Runtime will serve it, and it has a `session` in place of
        a `graph`."""
        self.source, self.report, self.runtime_reason = source, report, runtime_reason
        self.chosen_kind = source.settings.kind or (TENSOR if source.settings.stateful else "")

    @cached_property
    def graph(self) -> ov.Model:
        self.report("Reading the model")
        return loading.read_model(self.source)

    @cached_property
    def session(self) -> "Session":
        from inference.engine.onnx_runtime.session import Session

        self.report("Loading the model into ONNX Runtime")
        return Session(self.source)

    @cached_property
    def signature(self) -> Signature:
        return self.session.signature if self.runtime_reason else signature_of(self.graph)

    def release_graph(self) -> None:
        """Frees the graph, so that a later measurement of memory does not count it."""
        vars(self).pop("graph", None)
        vars(self).pop("session", None)

    def has_graphs(self, names: Sequence[str]) -> bool:
        """The first of the names must be the version's entry."""
        entry = Path(self.source.path)
        is_entry = f"{entry.parent.name}/{entry.stem}".lower().endswith(names[0])
        return is_entry and sibling_graphs(self.source, names[0].count("/")).keys() >= set(names)

    def other_graph(self, name: str) -> "Candidate":
        """A candidate for another graph of this version. Check the main graph first: its check
        clears the compile cache entry that all of the graphs share."""
        source = replace(graph_source(self.source, name), keep_cache=True)
        return Candidate(source, self.report, self.runtime_reason)

    def spec(self, info: ModelInfo) -> Spec:
        """A spec for a trial load, in which requests neither wait for a batch nor time out."""
        settings = replace(self.source.settings, batch_wait_ms=0, timeout_seconds=3600)
        source = replace(self.source, settings=settings)
        return Spec(name=info.kind, version=1, source=source, info=info, job=0)


def check_model_files(source: Source, report: Callable[[str], None]) -> ModelInfo:
    """`report` is called before each step, so that a crash can be traced to its step."""
    chosen, is_onnx = source.settings.runtime, outline.is_onnx(Path(source.path))
    obstacle = runtimes.obstacle(source.settings)
    if chosen == runtimes.ONNX_RUNTIME:
        if obstacle or not is_onnx:
            raise LoadError(obstacle or "ONNX Runtime reads only ONNX. Set the runtime to auto.")
        return _check(Candidate(source, report, "Its runtime setting asks for that."))
    if is_onnx and chosen != runtimes.OPENVINO and not obstacle and _is_classical(source):
        with suppress(LoadError):
            return _check(Candidate(source, report, _NEEDS_PRECISION))
    try:
        return _check(Candidate(source, report))
    except Unsupported as error:
        if not is_onnx:
            raise
        reason = str(error)
    if chosen == runtimes.OPENVINO:
        raise LoadError(f"{reason} To try ONNX Runtime, set the model's runtime to auto.")
    if obstacle:
        raise LoadError(f"{reason} Another runtime may serve it, but {obstacle}")
    try:
        return _check(Candidate(source, report, reason))
    except LoadError as error:
        raise LoadError(f"{reason} {error}") from None


def _is_classical(source: Source) -> bool:
    """A file that cannot be read is left to the check, which says what is wrong with it."""
    with suppress(ValueError, OSError, LoadError), outline.opened(Path(source.path)) as graph:
        return graph.producer.lower() in ("skl2onnx", "onnxmltools")
    return False


def _check(candidate: Candidate) -> ModelInfo:
    for kind in all_kinds():
        if kind.recognizes(candidate):
            return _with_process_memory(kind.check(candidate), candidate.source)
    raise LoadError(f"This release cannot check models of kind {candidate.chosen_kind}.")


def _with_process_memory(info: ModelInfo, source: Source) -> ModelInfo:
    """A process of the model's own counts towards the memory budget."""
    if info.safety and isolation.placement(info.safety, source.settings).isolation == isolation.OWN:
        return replace(info, memory=info.memory + isolation.PROCESS_BYTES)
    return info
