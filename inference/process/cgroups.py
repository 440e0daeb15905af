"""Finds the control groups that limit this process, in either version of Linux's cgroups."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def folders(controller: str, root: Path) -> Iterator[Path]:
    """The folders of this process's group and of every group above it. Some may not exist: a
    container sees only its own group, at the top. `root` is the root of the file system."""
    membership, mount = root / "proc/self/cgroup", root / "sys/fs/cgroup"
    for line in membership.read_text("utf-8").splitlines() if membership.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        path = PurePosixPath(group.lstrip("/"))
        # Version 1 mounts `cpu,cpuacct` under that name, or under each of the two.
        for hierarchy in {controllers, controllers and controller}:
            yield from (mount / hierarchy / level for level in (path, *path.parents))
