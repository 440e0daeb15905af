"""The server as a library."""

import asyncio
import atexit
import math
import os
import threading
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal, Self
from weakref import WeakSet

import vinoteca
from inference.dataplane import tensors
from inference.dataplane.plane import DataPlane
from inference.dataplane.selectors import parse_selector
from inference.engine.errors import BadRequest, ModelNotFound, NotReady
from inference.engine.graph.extensions import core_for
from inference.engine.lifecycle.catalogue import VersionSelector
from inference.engine.lifecycle.manager import Options
from inference.engine.runtime import explain, ov
from inference.protocols.tfs.status import model_status
from registry.contract import limits
from registry.contract.sizes import parse_size
from registry.contract.specs import CACHE_FOLDER
from vinoteca.embedded import arguments, descriptions, ports, texts
from vinoteca.embedded.arguments import AnyPath
from vinoteca.embedded.callbacks import Callbacks
from vinoteca.embedded.descriptions import ModelMetadata, ModelState, Result, ServerMetadata
from vinoteca.embedded.exchange import CallExchange, Outputs
from vinoteca.embedded.loop import CLOSED
from vinoteca.embedded.parts import Parts
from vinoteca.embedded.texts import Messages, TextStream

Version = int | str | None

_FORKED = "This Server belongs to the process that built it. Build one after the fork."


class Server:
    """Serves a config file's models, or one model, inside this process.

    The constructor returns once they are loaded. Any thread may call any method. A request that
    fails raises `ServingError`, whose `code` and `status` are those of the REST API.
    """

    def __init__(
        self,
        config_path: AnyPath | None = None,
        *,
        model_path: AnyPath | None = None,
        model_name: str | None = None,
        settings: Mapping[str, Any] | None = None,
        cache_dir: AnyPath | None = None,
        max_cache_bytes: int | str = limits.CACHE_BYTES.default,
        cpu_extension: AnyPath | None = None,
        file_system_poll_wait_seconds: float = 1,
        sequence_cleaner_poll_wait_minutes: float = 5,
        log_level: str | int | None = None,
        log_path: AnyPath | None = None,
        rest_port: int | None = None,
        rest_bind_address: str = "127.0.0.1",
        port: int | None = None,
        grpc_bind_address: str = "127.0.0.1",
        api_key: str | None = None,
        allow_anonymous: bool = False,
        max_request_bytes: int | str = limits.REQUEST_BYTES.default,
        isolation: Literal["none", "auto"] = "none",
    ) -> None:
        """The arguments are named as `vinoteca serve`'s flags. A port of 0 picks a free one.

        `isolation` is for the models whose own setting is auto.
        """
        if isolation not in ("none", "auto"):
            raise ValueError("isolation is 'none' or 'auto'. Set 'own' in a model's settings.")
        origin = arguments.origin_of(config_path, model_path, model_name, settings)
        if min(file_system_poll_wait_seconds, sequence_cleaner_poll_wait_minutes) < 0:
            raise ValueError("A time between two looks cannot be negative. 0 is never.")
        if not all(0 <= (number or 0) <= 65535 for number in (rest_port, port)):
            raise ValueError("A port is a number from 0 to 65535.")
        arguments.check_limits()
        rest_access, grpc_access = (
            None
            if number is None
            else arguments.access_of(address, api_key=api_key, allow_anonymous=allow_anonymous)
            for address, number in ((rest_bind_address, rest_port), (grpc_bind_address, port))
        )
        self._rest_port = self._port = None
        with ExitStack() as stack:
            stack.enter_context(arguments.logging_to(log_path, log_level))
            options = Options(
                sequence_scan_seconds=sequence_cleaner_poll_wait_minutes * 60,
                isolates=isolation == "auto",
            )
            self._parts = parts = Parts(stack, options, parse_size(str(max_request_bytes)))
            parts.follow(
                origin,
                Path(cache_dir, CACHE_FOLDER).absolute() if cache_dir else None,
                parse_size(str(max_cache_bytes)),
                os.fspath(cpu_extension or ""),
                api_key or "",
                file_system_poll_wait_seconds,
            )
            if rest_access and rest_port is not None:
                plane = parts.plane_for(rest_access)
                self._rest_port = parts.open(
                    ports.rest(plane, parts.reload, rest_bind_address, rest_port)
                )
            if grpc_access and port is not None:
                plane = parts.plane_for(grpc_access)
                self._port = parts.open(ports.grpc(plane, grpc_bind_address, port))
            self._stack = stack.pop_all()
        self._plane: DataPlane | None = parts.plane
        self._callbacks, self._closing, self._forked = Callbacks(), threading.Lock(), False
        _servers.add(self)
        atexit.register(self.close)  # Exiting in the middle of a load can crash OpenVINO.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def rest_port(self) -> int | None:
        return self._rest_port

    @property
    def port(self) -> int | None:
        """The gRPC port."""
        return self._port

    @property
    def live(self) -> bool:
        return self._plane is not None

    @property
    def ready(self) -> bool:
        """Start-up loading has ended, whether or not every model loaded."""
        return self.live and self._parts.pool.ready

    def metadata(self) -> ServerMetadata:
        return ServerMetadata(
            name="vinoteca", version=vinoteca.__version__, openvino_version=ov.get_version()
        )

    def model_state(self, model: str, version: Version = None) -> ModelState:
        """With no version, describes the default version or, if none serves, the highest."""
        catalogue, selector = self._open().pool.catalogue, _selector(version)
        found = model_status(catalogue, model, selector or catalogue.choose(model, None) or None)
        if not (statuses := found["model_version_status"]):
            reason = found.get("problem", "It has no versions.")
            raise ModelNotFound(f"Model '{model}' is not served. {reason}")
        last, status = statuses[-1], statuses[-1]["status"]
        error = "" if status["error_code"] == "OK" else status["error_message"]
        return ModelState(version=int(last["version"]), state=last["state"], error=error)

    def model_metadata(self, model: str, version: Version = None) -> ModelMetadata:
        catalogue = self._open().pool.catalogue
        spec = catalogue.describe(model, _selector(version))
        return descriptions.describe(spec, catalogue.versions(model))

    def device_context(self, model: str, version: Version = None) -> Any:
        """The `openvino.RemoteContext` that makes tensors in the memory of the model's device."""
        servable = self._parts.loop.run(self._open().pool.obtain(model, _selector(version)))
        if servable.spec.info.pipeline:
            raise BadRequest(f"'{model}' is a pipeline, which takes no tensors of a device.")
        try:
            return core_for(servable.spec.source).get_default_context(servable.device)
        except RuntimeError as error:
            raise BadRequest(
                f"Model '{model}' runs on {servable.device}, which has no memory of its own to "
                f"offer. OpenVINO said: {explain(error)}"
            ) from None

    def infer(
        self,
        model: str,
        inputs: Mapping[str, Any],
        *,
        version: Version = None,
        outputs: Outputs | None = None,
        parameters: Mapping[str, object] | None = None,
    ) -> Result:
        """`outputs` lists the outputs to return, or maps each name to a buffer or to None."""
        call = CallExchange(self._open(), model, _selector(version), inputs, outputs, parameters)
        result = tensors.infer_on_caller_thread(call.plane, call, model, call.selector)
        return self._parts.loop.run(_request(call)) if result is None else result

    async def infer_async(
        self,
        model: str,
        inputs: Mapping[str, Any],
        *,
        version: Version = None,
        outputs: Outputs | None = None,
        parameters: Mapping[str, object] | None = None,
    ) -> Result:
        """As `infer`, from any asyncio loop. Cancelling it withdraws the request."""
        call = CallExchange(self._open(), model, _selector(version), inputs, outputs, parameters)
        return await asyncio.wrap_future(self._parts.loop.start(_request(call)))

    def submit(
        self,
        model: str,
        inputs: Mapping[str, Any],
        *,
        version: Version = None,
        outputs: Outputs | None = None,
        parameters: Mapping[str, object] | None = None,
        callback: Callable[[Future[Result]], object] | None = None,
    ) -> Future[Result]:
        """As `infer`, but it returns at once. `callback` gets the future when that is done."""
        call = CallExchange(self._open(), model, _selector(version), inputs, outputs, parameters)
        return self._callbacks.follow(self._parts.loop.start(_request(call)), callback)

    def generate(
        self, model: str, prompt: str | Messages, *, version: Version = None, **parameters: Any
    ) -> TextStream:
        """Continues a text, or answers chat messages. `parameters` are named as OpenAI's."""
        plane, loop = self._open(), self._parts.loop
        return loop.run(texts.begin(loop, plane, model, _selector(version), prompt, parameters))

    def reload(self) -> bool:
        """Reads the config file and its folders now. Returns whether anything changed."""
        self._open()
        return self._parts.loop.run(self._parts.reload(math.inf))

    def close(self) -> None:
        """Gives running requests ten seconds, then ends every thread and process that it began."""
        if self._forked:
            return
        with self._closing:
            self._plane = None
            atexit.unregister(self.close)
            self._stack.close()
        self._callbacks.close()

    def _open(self) -> DataPlane:
        if plane := self._plane:
            return plane
        raise NotReady(_FORKED if self._forked else CLOSED)


def _after_fork() -> None:
    """Threads do not survive a fork, so a call in the child would wait for ever."""
    for server in _servers:
        server._plane, server._forked = None, True


_servers: WeakSet[Server] = WeakSet()
os.register_at_fork(after_in_child=_after_fork)


def _request(call: CallExchange) -> Coroutine[Any, Any, Result]:
    return tensors.infer(call.plane, call, call.model, call.selector)


def _selector(version: Version) -> VersionSelector:
    return None if version is None else parse_selector(str(version))
