"""Loads a graph where its safety and its settings say."""

from collections.abc import Callable

from msgspec.structs import replace

from inference.engine.execution.backend import Backend, ThreadBackend
from inference.engine.execution.compiled import read_unchanged
from inference.engine.graph.safety.assessment import assess
from inference.engine.isolation.backend import IsolatedBackend
from inference.engine.kind import Host
from registry.contract import isolation
from registry.contract.specs import Spec

_IN_LIBRARY = isolation.Placement(isolation.NONE, "the library isolates a model only if asked to")


def open_backend(spec: Spec, host: Host, on_failure: Callable[[str], None]) -> Backend:
    """`on_failure` is called, on any thread, if the graph is lost and cannot be loaded again."""
    if not spec.info.safety:
        spec = replace(spec, info=assess(read_unchanged(spec), spec.info))
    assert spec.info.safety
    settings, supervisor = spec.source.settings, host.supervisor
    if not supervisor or (settings.isolation == "auto" and not host.isolates):
        return ThreadBackend(spec, _IN_LIBRARY, lambda: 1 << 62)
    placement = isolation.placement(spec.info.safety, settings)
    if host.broker and isolation.is_worth_sharing(spec):
        placement = isolation.FOR_REPLICAS
    if placement.isolation == isolation.NONE:
        return ThreadBackend(spec, placement, supervisor.spare_bytes)
    return IsolatedBackend(spec, placement, supervisor, on_failure)
