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
from inference.process.sharing.clients import Clients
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
    spec = (clients := Clients(channel)).what_to_load(Spec)
    try:
        _warm_up(worker := worker_type(spec.source))
    except LoadError as error:
        clients.refuse(Failure.of(error))
    clients.answer(Started(worker.device))
    queue = _Queue(clients, worker.REQUESTS)
    while True:
        client, request = queue.take()
        try:
            clients.send_whole(client, worker.answer(request, queue.is_wanted))
        except ServingError as error:
            clients.send(client, Failure.of(error))
        except RuntimeError as error:
            clients.send(client, Failure.of(ServingError(f"Inference failed: {explain(error)}")))
            # A failed inference can corrupt a compiled graph, so the pipeline is opened anew.
            del worker
            worker = worker_type(spec.source)


class _Queue:
    """Each client sends one request at a time."""

    def __init__(self, clients: Clients, requests: Any) -> None:
        self._clients, self._kind = clients, requests | Cancel
        self._waiting: dict[int, Any] = {}
        self._cancelled: set[int] = set()
        self._current = -1

    def take(self) -> tuple[int, Any]:
        self._read(timeout=0)
        while not self._waiting:
            self._read(timeout=None)
        self._current = next(iter(self._waiting))
        return self._current, self._waiting.pop(self._current)

    def is_wanted(self) -> bool:
        self._read(timeout=0)
        for client in {self._current, *self._waiting}:  # Or they would take the wait for a hang.
            self._clients.send(client, Working())
        return self._current in self._clients and self._current not in self._cancelled

    def _read(self, timeout: float | None) -> None:
        for client, message in self._clients.receive(self._kind, timeout):
            if message is None:
                self._waiting.pop(client, None)
            elif isinstance(message, Cancel):
                self._cancelled.add(client)
            else:
                self._waiting[client] = message
                self._cancelled.discard(client)
