"""The compose files as Docker reads them, and the programs that stand in for their images."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PATH = os.pathsep.join([str(ROOT / ".cache/services/bin"), os.environ["PATH"]])


def program(name):
    if not (found := shutil.which(name, path=PATH)):
        pytest.skip(f"needs {name}; see CONTRIBUTING.md")
    return found


def read(*overrides, **variables):
    files = [part for name in ("docker-compose.yml", *overrides) for part in ("-f", name)]
    command = [program("docker-compose"), "--env-file", os.devnull, *files, "config"]
    done = subprocess.run(
        [*command, "--format", "json"],
        cwd=ROOT,
        env=variables,
        capture_output=True,
        encoding="utf-8",
    )
    if done.returncode or done.stderr:
        raise ValueError(done.stderr)
    return json.loads(done.stdout.replace("$$", "$"))
