"""Optimizes a model as a user does, through the API, and keeps the new version's files."""

import json
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import CACHE, pulled, vinoteca_server
from benchmarks.vinoteca_server import api

_SECONDS = 1800


def optimized(name: str, original: Path, test_set: Callable[[Path], Path], max_drop: float) -> Path:
    """The new version's folder. `test_set` writes a file into the folder that it is given."""
    target = CACHE / "models" / f"{name}-optimized"
    if target.exists():
        return target
    with TemporaryDirectory(dir=CACHE) as scratch:
        with vinoteca_server.start(data_dir := Path(scratch, "data")) as server:
            pulled.upload(server, original, {})
            before = {*data_dir.glob("models/*")}
            path, order = test_set(Path(scratch)), {"model": pulled.NAME}
            files = {"files": (path.name, path.read_bytes())}
            api(server, "POST", "test-sets/", data=order | {"name": "examples"}, files=files)
            given = {**order, "test_set": "examples", "max_drop": max_drop}
            route = f"optimizations/{api(server, 'POST', 'optimizations/', json=given)['id']}/"

            def has_ended() -> bool:
                time.sleep(1)  # Each answer takes CPU time from the job.
                return api(server, "GET", route)["state"] not in ("queued", "running")

            server.wait_until(has_ended, _SECONDS)
            if not (found := api(server, "GET", route))["version"]:
                log = api(server, "GET", f"jobs/{found['id']}/")["log"]
                raise server.error(f"added no version. {found['error'] or found['summary']}\n{log}")
        target.with_suffix(".json").write_text(json.dumps(found, indent=1))
        (made,) = {*data_dir.glob("models/*")} - before
        shutil.copytree(made, draft := Path(scratch, "copy"))
        draft.rename(target)
    return target


def summary(folder: Path) -> str:
    return str(json.loads(folder.with_suffix(".json").read_text())["summary"])
