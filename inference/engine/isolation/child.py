"""A model process. It holds any number of graphs, and serves each connection on a thread."""

import logging
import os
import resource
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

from inference.engine import memory
from inference.engine.errors import LoadError, ServingError
from inference.engine.execution.runner import Runner, warm_up
from inference.engine.isolation import messages
from inference.engine.isolation.messages import Failure, Load, Run, Unload
from inference.engine.isolation.shared_memory import SharedMemory
from inference.engine.runtime import explain
from inference.process import cores
from inference.process.channel import Channel, Disconnected
from inference.process.parent import accept, serve_parent
from inference.process.sharing.clients import is_shared
from registry.contract.specs import Spec

logger = logging.getLogger(__name__)


class _Graph:
    def __init__(self, spec: Spec) -> None:
        started = time.monotonic()
        self.runner = Runner(spec)
        warm_up(self.runner)
        self.loaded = messages.Loaded(self.runner.description, time.monotonic() - started)
        # Replicas that share the process take turns at each slot.
        self.slots = [threading.Lock() for _ in range(self.runner.slot_count)]


_graphs: dict[int, _Graph] = {}
_loading = threading.Lock()


def _main(control: Channel) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would delay the restart.
    with suppress(OSError):  # If the machine runs out of memory, Linux ends this process first.
        Path("/proc/self/oom_score_adj").write_bytes(b"1000")
    memory.keep_for_reuse()
    cores.follow_quota(replicas=1 if is_shared() else int(sys.argv[2]))
    while True:
        channel, files = accept(control)
        if files:
            threading.Thread(target=_serve, args=(channel, *files), daemon=True).start()
        else:  # A shared child's first connection, which this one has no use for.
            channel.socket.close()


def _serve(channel: Channel, descriptor: int) -> None:
    with closing(channel.socket), os.fdopen(descriptor, "r+b", 0) as file, suppress(Disconnected):
        shared = SharedMemory(file)
        while True:
            for command in channel.receive(messages.Command):
                channel.send(_run(command, shared) if type(command) is Run else _change(command))


def _run(command: Run, shared: SharedMemory) -> messages.RunReply:
    try:
        graph = _graphs[command.key]
        batch = [shared.unpack(each, copy=False) for each in command.batch]
        with graph.slots[slot := command.slot % len(graph.slots)]:
            results = graph.runner.run(slot, batch, lambda index: True)
            packed = iter(shared.pack([r for r in results if not isinstance(r, ServingError)]))
        return [Failure.of(r) if isinstance(r, ServingError) else next(packed) for r in results]
    except Exception as error:
        logger.exception("A model failed")
        return [Failure.of(ServingError(f"Inference failed: {explain(error)}"))] * len(
            command.batch
        )


def _change(command: Load | Unload) -> messages.LoadReply:
    try:
        if isinstance(command, Unload):
            _graphs.pop(command.key, None)
            return None
        if is_shared():  # Every replica names the same graph.
            with _loading:
                _graphs[command.key] = next(iter(_graphs.values()), None) or _Graph(command.spec)
        else:
            _graphs[command.key] = _Graph(command.spec)
        return _graphs[command.key].loaded
    except Exception as error:
        return Failure.of(error if isinstance(error, LoadError) else LoadError(explain(error)))
    finally:
        memory.release_to_os()


if __name__ == "__main__":
    serve_parent(_main)
