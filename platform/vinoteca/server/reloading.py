"""The registry's side of POST /v1/config/reload."""

from contextlib import closing

from django.conf import settings
from django.db import OperationalError, connection

from inference.engine.errors import NotReady
from inference.protocols.tfs.reload import TIMEOUT_SECONDS, UNDER_WAY, Applied
from registry import watcher
from registry.models import ConfigFile, Model, Revision
from registry.ovms.planner import relevant_errors
from registry.ovms.scan import Entry, Scan
from registry.services.config_file import NAME_TAKEN
from vinoteca.web import outages


def apply_config_file() -> Applied:
    if not settings.ORIGIN:
        return Applied(False, 0, [], [])
    try:
        with closing(connection):
            found, changed = watcher.reload(settings.ORIGIN, TIMEOUT_SECONDS)
            if not ConfigFile.objects.get().settled:
                raise NotReady(UNDER_WAY)
            return Applied(changed, Revision.current(), [*found.entries], faults_of(found))
    except OperationalError:
        raise NotReady(outages.UNAVAILABLE) from None


def faults_of(found: Scan) -> list[str]:
    models = Model.objects.filter(name__in=found.entries).prefetch_related("versions")
    faults = ((model, _fault(model, found.entries[model.name])) for model in models)
    return found.problems + [f"'{model}': {fault}" for model, fault in faults if fault]


def _fault(model: Model, entry: Entry) -> str:
    if not model.from_file:
        return NAME_TAKEN
    errors = {version.number: version.error for version in model.versions.all()}
    newest = relevant_errors(entry, errors, model.plan().wanted)[:1]
    return " ".join(filter(None, (model.file_problem, *newest)))
