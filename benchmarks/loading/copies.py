"""Copies the checked model m0 of a data folder to m1, m2 and so on. Checking each would take long.

Its arguments are the data folder and the number of models to end with.
"""

import shutil
import sys
import uuid

from vinoteca.cli.opening import open_registry

if __name__ == "__main__":
    open_registry(data_dir=sys.argv[1])

    from registry.models import Model
    from registry.services.changes import change
    from registry.storage import store

    model = Model.objects.get(name="m0")
    version = model.versions.get()
    original = version.folder
    with change():
        for number in range(1, int(sys.argv[2])):
            model.pk, model.name = None, f"m{number}"
            model.save(force_insert=True)
            version.pk, version.model, version.folder = None, model, uuid.uuid4()
            version.save(force_insert=True)
            for place in (store.files_dir, store.cache_dir):
                shutil.copytree(place(original), place(version.folder))
