"""Serves one model of a data folder from the command's process, for as long as it runs."""

import secrets
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from django.conf import settings
from msgspec.structs import replace

from inference.dataplane.access import Access
from inference.dataplane.selectors import parse_selector
from inference.engine.errors import DeadlineExceeded, ServingError
from inference.engine.lifecycle.manager import Options
from inference.engine.lifecycle.pool import Pool
from inference.process import cores
from inference.protocols.tfs.reload import Applied, Reloader
from registry import snapshots
from registry.contract import scopes
from registry.contract.specs import Grant, Route, Snapshot, Spec
from registry.errors import Rejected
from registry.models import Version
from registry.reports import callers
from registry.storage import copies
from vinoteca.cli import output
from vinoteca.cli.client.remote import RemoteClient
from vinoteca.embedded import ports
from vinoteca.embedded.parts import Parts


@contextmanager
def own_server(name: str, selector: str) -> Iterator[RemoteClient]:
    """It listens on a free port of loopback, and takes only a key that this process has made."""
    cores.follow_quota()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        options, key = Options(fetch=copies.fetch_for_loading), secrets.token_urlsafe(32)
        parts = Parts(stack, options, settings.MAX_REQUEST_BYTES)
        parts.pool.apply(_snapshot(name, key, scratch))
        with output.Steps() as steps:
            steps.show(f"Loading {name}", log=False)
            while not parts.pool.ready:
                time.sleep(0.01)
            try:
                parts.loop.run(_load(parts.pool, name, selector))
            except ServingError as error:
                raise Rejected(str(error)) from None
        no_reload = Reloader(parts.pool, lambda: Applied(False, 0, [], []))
        port = parts.open(ports.rest(parts.plane_for(Access.KEY), no_reload, "127.0.0.1", 0))
        with closing(RemoteClient(f"http://127.0.0.1:{port}", key, direct=True)) as server:
            yield server


def _snapshot(name: str, key: str, scratch: Path) -> Snapshot:
    """The model and, for a pipeline, the models that it calls. Only what is asked for is loaded."""
    whole = snapshots.build_snapshot()
    pipelines = Version.objects.filter(model__name=name, stored_blueprint__isnull=False)
    names = {name, *(member for each in pipelines for member, _ in callers.members(each))}
    routes = {
        each: _private(route, scratch) for each, route in whole.routes.items() if each in names
    }
    keys = {scopes.digest(key): Grant(scopes=frozenset({scopes.INFER}))}
    return Snapshot(revision=whole.revision, routes=routes, keys=keys)


def _private(route: Route, scratch: Path) -> Route:
    def own(spec: Spec) -> Spec:
        if not spec.info.generation:
            return spec
        # A machine loads a language model only once for each name of a cache folder, and this
        # copy must not keep a server from loading it.
        cache = str(scratch / uuid.uuid4().hex)
        return replace(spec, source=replace(spec.source, cache_dir=cache, cache_limit=0))

    specs = {number: own(spec) for number, spec in route.specs.items()}
    return replace(route, specs=specs, on_demand=True, idle_seconds=0, shadow=None)


async def _load(pool: Pool, name: str, selector: str) -> None:
    while True:
        with suppress(DeadlineExceeded):  # A large model takes longer than a request may wait.
            await pool.obtain(name, parse_selector(selector or None))
            return
