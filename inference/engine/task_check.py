"""The check of a tensor model that can also do a task, such as finding entities."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from inference.engine import memory
from inference.engine.check import Candidate
from inference.engine.errors import LoadError, ServingError
from inference.engine.execution.servable import Servable
from inference.engine.graph_check import check_graph, finish_as_tensor_model, with_class_labels
from registry.contract.classifier_metadata import TENSORS_ONLY
from registry.contract.specs import ModelInfo, Spec

S = TypeVar("S", bound=Servable)

# Files that do not suit the graph show up as any of these.
TRIAL_ERRORS = (ServingError, ValueError, TypeError, LookupError, ArithmeticError)


def check_task(
    task: str,
    candidate: Candidate,
    read_metadata: Callable[[ModelInfo], tuple[msgspec.Struct, str]],
    load: Callable[[Spec], S],
    try_out: Callable[[S], Coroutine[Any, Any, object]],
) -> ModelInfo:
    """`read_metadata` also returns a warning, which may be empty. A model that runs but cannot do
    the task passes as a tensor model, with a warning."""
    info = with_class_labels(check_graph(candidate), candidate.source)
    try:
        metadata, warning = read_metadata(info)
        candidate.report(f"Trying {task}")
        trial = replace(info, task=task, metadata=msgspec.to_builtins(metadata))
        before = memory.resident()
        asyncio.run(try_out(model := load(candidate.spec(trial))))
        info = replace(trial, memory=memory.taken_since(before, candidate.source, model.device))
    except TRIAL_ERRORS as error:
        warning = f"{TENSORS_ONLY} do {task}. {trial_failure(error)}"
    info = replace(info, warning=f"{info.warning} {warning}".strip())
    return info if info.task else finish_as_tensor_model(candidate, info)


def trial_failure(error: Exception) -> str:
    if isinstance(error, LoadError):
        return str(error)
    return f"A trial with its files failed: {str(error).rstrip('.')}."
