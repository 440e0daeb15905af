"""Checks a model as a replica will use it. A bad file can crash OpenVINO, so jobs run this in a
process of its own."""

from collections.abc import Callable, Iterable
from functools import cached_property

from msgspec.structs import replace

from inference.engine.errors import LoadError
from inference.engine.graph import loading
from inference.engine.graph.signatures import signature_of
from inference.engine.kind import all_kinds
from inference.engine.runtime import ov
from inference.engine.side_files import graph_source, sibling_graphs
from registry.contract import isolation
from registry.contract.kinds import TENSOR
from registry.contract.specs import ModelInfo, Signature, Source, Spec


class Candidate:
    """A version that is being checked. Its graph is read when a kind first asks for it."""

    def __init__(self, source: Source, report: Callable[[str], None]) -> None:
        self.source, self.report = source, report
        self.chosen_kind = source.settings.kind or (TENSOR if source.settings.stateful else "")

    @cached_property
    def graph(self) -> ov.Model:
        self.report("Reading the model")
        return loading.read_model(self.source)

    @cached_property
    def signature(self) -> Signature:
        return signature_of(self.graph)

    def release_graph(self) -> None:
        """Frees the graph, so that a later measurement of memory does not count it."""
        vars(self).pop("graph", None)

    def has_graphs(self, names: Iterable[str]) -> bool:
        return sibling_graphs(self.source).keys() >= set(names)

    def other_graph(self, name: str) -> "Candidate":
        """A candidate for another graph of this version. Check the main graph first: its check
        clears the compile cache entry that all of the graphs share."""
        return Candidate(replace(graph_source(self.source, name), keep_cache=True), self.report)

    def spec(self, info: ModelInfo) -> Spec:
        """A spec for a trial load, in which requests neither wait for a batch nor time out."""
        settings = replace(self.source.settings, batch_wait_ms=0, timeout_seconds=3600)
        source = replace(self.source, settings=settings)
        return Spec(name=info.kind, version=1, source=source, info=info, job=0)


def check_model_files(source: Source, report: Callable[[str], None]) -> ModelInfo:
    """`report` is called before each step, so that a crash can be traced to its step."""
    candidate = Candidate(source, report)
    for kind in all_kinds():
        if kind.recognizes(candidate):
            return _with_process_memory(kind.check(candidate), source)
    raise LoadError(f"This release cannot check models of kind {candidate.chosen_kind}.")


def _with_process_memory(info: ModelInfo, source: Source) -> ModelInfo:
    """A process of the model's own counts towards the memory budget."""
    if info.safety and isolation.placement(info.safety, source.settings).isolation == isolation.OWN:
        return replace(info, memory=info.memory + isolation.PROCESS_BYTES)
    return info
