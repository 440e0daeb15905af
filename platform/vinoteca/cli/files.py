"""The files that a path on the command line stands for."""

import os
from collections.abc import Iterator
from pathlib import Path

from registry.importers import Incoming
from registry.importers.folder import is_clutter
from vinoteca import data_dir as data_folder


def files_at(path: Path) -> Iterator[Incoming]:
    if not path.is_dir():
        yield Incoming(path.name, path)
        return
    seen = set()
    for place, subfolders, names in os.walk(path, followlinks=True):
        folder = Path(place)
        inner = folder.relative_to(path)
        # Skip a data folder, which holds the secret key, and a Python virtual environment.
        foreign = data_folder.DATABASE in names or "pyvenv.cfg" in names
        if foreign or folder.resolve() in seen:
            subfolders.clear()
            continue
        seen.add(folder.resolve())
        for name in sorted(names):
            if (folder / name).is_file() and not is_clutter(inner / name):
                yield Incoming((path.resolve().name / inner / name).as_posix(), folder / name)
