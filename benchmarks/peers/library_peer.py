"""A peer that is a library. It gets a process of its own, which answers lines of JSON."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psutil

from benchmarks import ROOT, BenchmarkError, processes


class LibraryPeer:
    """It is suspended between questions."""

    def __init__(self, module: str, child: subprocess.Popen[str]) -> None:
        self._module, self._child, self._process = module, child, psutil.Process(child.pid)
        started = time.monotonic()
        self._answer()
        self.ready_seconds = time.monotonic() - started

    def ask(self, question: object) -> Any:
        self._process.resume()
        print(json.dumps(question), file=self._child.stdin, flush=True)
        return self._answer()

    def memory(self) -> int:
        return int(self._process.memory_full_info().pss)

    def _answer(self) -> Any:
        assert self._child.stdout
        if not (line := self._child.stdout.readline()):
            raise BenchmarkError(f"{self._module} ended with an error.")
        self._process.suspend()
        return json.loads(line)


@contextmanager
def start(module: str, *arguments: str) -> Iterator[LibraryPeer]:
    command = [sys.executable, "-m", module, *arguments]
    pipe, env = subprocess.PIPE, processes.environment()
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, encoding="utf-8", cwd=ROOT, env=env
    ) as child:
        try:
            yield LibraryPeer(module, child)
        finally:
            child.kill()


def answer_with(function: Callable[[Any], object]) -> None:
    """The child's side, once its model is loaded."""
    print(json.dumps("ready"), flush=True)
    for line in sys.stdin:
        print(json.dumps(function(json.loads(line))), flush=True)
