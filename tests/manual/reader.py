"""Follows a page as its reader does: saves its files, and types its commands into one shell."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.checkouts import ROOT
from tests.server import environment

# Tests have their environment and server already. tests/install types the README's installation.
_INSTALLING = ("pip install ", "make serve", "source .venv/")
_SEPARATOR = "--- next block ---"


def _blocks(page, ports):
    text = (ROOT / "docs" / page).read_text("utf-8")
    for written, free in ports.items():
        text = re.sub(rf"(?:(?<=127\.0\.0\.1:)|(?<=port )){written}\b", str(free), text)
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.S | re.M)


def _run(script, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    # Not a pipe, which a command in the background would keep open after a failure.
    with tempfile.TemporaryFile("w+", encoding="utf-8") as log:
        shell = subprocess.Popen(
            ["bash", "-e", "-c", script],
            cwd=folder,
            env=environment(PATH=path),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            shell.wait(1800)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGTERM)
            log.seek(0)
            print(printed := log.read())
    assert shell.returncode == 0, printed[-3000:]
    return printed


def follow(page, folder, ports):
    """A block whose first line is a comment with a file's name is saved, and the other `sh`
    blocks are run. Returns a function that gives the output of the block with these words."""
    typed = []
    for language, block in _blocks(page, ports):
        if named := re.match(r"# (\w+\.\w+)\n", block):
            (folder / named[1]).write_text(block, "utf-8")
        elif language == "sh" and not block.startswith(_INSTALLING):
            typed.append(block)
    outputs = _run(f"echo '{_SEPARATOR}'\n".join(typed), folder).split(_SEPARATOR)

    def output_of(words):
        (output,) = (text for block, text in zip(typed, outputs, strict=True) if words in block)
        return output

    return output_of
