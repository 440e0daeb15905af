"""Kills an upload, and then a deletion, before each of its file operations and queries in turn.

It takes a model's files, and prints for each kill whether there was litter, and the version.
"""

import itertools
import json
import os
import signal
import sys
from pathlib import Path

from vinoteca import bootstrap

bootstrap.setup(migrate=True)

from django.conf import settings  # noqa: E402
from django.db import connection  # noqa: E402

from registry.importers import Incoming, checksum_of  # noqa: E402
from registry.models import Model, Version  # noqa: E402
from registry.services.models import delete_model  # noqa: E402
from registry.services.versions import add_version  # noqa: E402
from registry.storage import leftovers, store  # noqa: E402


def upload():
    add_version(name="m", files=[Incoming(Path(f).name, Path(f)) for f in sys.argv[1:]], by="test")


def delete():
    for model in Model.objects.all():
        delete_model(model, by="test")


def is_killed(operation, point):
    connection.close()
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, -signal.SIGKILL)
        return bool(code)
    steps = itertools.count()

    def step():
        if next(steps) == point:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(lambda event, _: event.startswith(("open", "os.", "shutil.")) and step())
    with connection.execute_wrapper(lambda run, *query: step() or run(*query)):
        operation()
    os._exit(0)


def litter():
    root, named = settings.DATA_DIR, {store.files_dir(v.folder) for v in Version.objects.all()}
    return {*root.glob("tmp/*"), *root.glob("broker/*.draft"), *root.glob("models/*")} - named


outcomes = {}
for prepare, operation in [(delete, upload), (upload, delete)]:
    operation()  # So that no child has anything to import.
    for point in itertools.count():
        prepare()
        if not is_killed(operation, point):
            break
        littered = bool(litter())
        leftovers.sweep()
        assert not litter(), (operation, point, litter())
        if version := Version.objects.first():
            assert checksum_of(store.files_dir(version.folder)) == version.checksum
            assert version.jobs.unfinished().exists()
        outcomes.setdefault(operation.__name__, []).append([littered, bool(version)])
print(json.dumps(outcomes))
