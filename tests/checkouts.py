"""The project as a newcomer gets it: a new clone, and the commands in its pages."""

import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[1]


def call(*command, **options):
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, encoding="utf-8", **options
    ).stdout


def clone(copy):
    """The working tree as a repository of its own, which can be removed after installing."""
    listed = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "test"]):
        call("git", *arguments, cwd=copy)
    return copy


def code_block(page, words):
    """The one block of code on the page that holds these words."""
    blocks = re.findall(r"^```\w+\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.S | re.M)
    (block,) = (each for each in blocks if words in each)
    return block
