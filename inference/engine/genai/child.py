"""The child's side: it loads a kind's pipeline, and answers one request at a time."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from inference.engine import memory
from inference.engine.check import Candidate
from inference.engine.errors import LoadError, ServingError
from inference.engine.genai.messages import Cancel, Message, Started, Working
from inference.engine.graph import cache
from inference.engine.graph.reading import refuse_addresses
from inference.engine.isolation.messages import Failure
from inference.engine.runtime import as_load_error, explain
from inference.process.channel import Channel
from inference.process.parent import serve_parent
from registry.contract.specs import ModelInfo, Signature, Source, Spec


class Worker:
    REQUESTS: ClassVar[Any]  # The type of the messages that `answer` takes.
    device: str

    def __init__(self, source: Source) -> None:
        """Loads the pipeline. Raises `LoadError`."""

    def warm_up(self) -> None:
        raise NotImplementedError

    def answer(self, request: Any, is_wanted: Callable[[], bool]) -> Message:
        """Long work calls `is_wanted` between its steps, and stops if the answer is no."""
        raise NotImplementedError


def check_worker(
    kind: str, worker: type[Worker], candidate: Candidate, **metadata: Any
) -> ModelInfo:
    """The served model gets a process like the check's, so all of this process's memory counts."""
    source = candidate.source
    candidate.release_graph()
    for graph in Path(source.root or Path(source.path).parent).rglob("openvino_*.xml"):
        refuse_addresses(graph)  # GenAI reads these by itself.
    candidate.report(f"Compiling for {source.settings.target_device}")
    cache.clear(source)
    loaded = worker(source)
    candidate.report("Running it once")
    _warm_up(loaded)
    cache.drop_others(source)
    return ModelInfo(
        signature=Signature((), ()), kind=kind, memory=memory.resident(), metadata=metadata
    )


def serve_worker(worker: type[Worker]) -> None:
    """The main function of a kind's child."""
    serve_parent(lambda channel: _serve(channel, worker))


def _warm_up(worker: Worker) -> None:
    with as_load_error("The model loads, but does not run"):
        worker.warm_up()


def _serve(channel: Channel, worker_type: type[Worker]) -> None:
    with suppress(OSError):  # If the machine runs out of memory, Linux ends this process first.
        Path("/proc/self/oom_score_adj").write_bytes(b"1000")
    (spec,) = channel.receive(Spec)
    try:
        _warm_up(worker := worker_type(spec.source))
    except LoadError as error:
        channel.send(Failure.of(error))
        return
    channel.send(Started(worker.device))

    def is_wanted() -> bool:
        channel.send(Working())
        return not channel.receive(Cancel, timeout=0)

    while True:
        for request in channel.receive(worker.REQUESTS | Cancel):
            if isinstance(request, Cancel):
                continue
            try:
                channel.send(worker.answer(request, is_wanted))
            except ServingError as error:
                channel.send(Failure.of(error))
            except RuntimeError as error:
                channel.send(Failure.of(ServingError(f"Inference failed: {explain(error)}")))
                # A failed inference can corrupt a compiled graph, so the pipeline is opened anew.
                del worker
                worker = worker_type(spec.source)
