"""The registry's side of Triton's load and unload, which enable and disable a model."""

import re
import time
from contextlib import closing

from django.conf import settings
from django.db import OperationalError, connection

from inference.engine.errors import ModelNotFound, NotReady, Unauthorized
from inference.protocols.kserve.repository import Refused, still_under_way
from inference.protocols.tfs.reload import TIMEOUT_SECONDS
from registry import watcher
from registry.contract import names
from registry.contract.specs import Grant
from registry.errors import Rejected
from registry.models import ApiKey, Job, Model, Revision, Version
from registry.services.models import reload_model, update_model
from vinoteca.web import outages


def switch_model(name: str, on: bool, grant: Grant) -> int:
    try:
        with closing(connection):
            if not (key := ApiKey.objects.filter(pk=grant.key_id).first()):
                raise Unauthorized("This API key is unknown or has been revoked.")
            if on:
                _load(name, grant, by=f"key '{key.name}'")
            else:
                _unload(name, by=f"key '{key.name}'")
            return Revision.current()
    except Rejected as error:
        raise Refused(str(error)) from None
    except OperationalError:
        raise NotReady(outages.UNAVAILABLE) from None


def _load(name: str, grant: Grant, *, by: str) -> None:
    deadline, model = time.monotonic() + TIMEOUT_SECONDS, _find(name)
    # Reading the file may change any of its models, so a key limited to some must not.
    if settings.ORIGIN and not grant.models and (model is None or model.from_file):
        watcher.reload(settings.ORIGIN, TIMEOUT_SECONDS)
    model = _require(name)
    if not model.enabled:
        if model.from_file:
            raise Rejected(f"'{model}' is no longer in the config file. Put its entry back there.")
        update_model(model, by=by, enabled=True)
    newest = model.versions.order_by("number").last()
    failed = newest and newest.state == Version.State.FAILED
    if failed and not (model.from_file or model.ready_numbers()):
        reload_model(model, by=by)  # The cause of the failed check may have been fixed.
    while Job.objects.unfinished().filter(version__model=model).exists():
        if time.monotonic() > deadline:
            raise still_under_way(name)
        time.sleep(watcher.TICK_SECONDS)


def _unload(name: str, *, by: str) -> None:
    model = _require(name)
    if model.from_file and model.enabled:
        raise Rejected(f"'{model}' belongs to the config file. To unload it, remove its entry.")
    update_model(model, by=by, enabled=False)


def _find(name: str) -> Model | None:
    valid = re.fullmatch(names.PATTERN, name)  # PostgreSQL refuses a NUL even in a search.
    return Model.objects.filter(name=name).first() if valid else None


def _require(name: str) -> Model:
    if model := _find(name):
        return model
    raise ModelNotFound(f"There is no model named '{name[:200]}'.")
