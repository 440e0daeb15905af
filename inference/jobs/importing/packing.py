"""The last step of a download or a conversion."""

from pathlib import Path

from inference.jobs.messages import Message
from inference.jobs.reporting import Report
from registry.importers import Incoming, Limits, build_package
from registry.importers.folder import files_in
from registry.storage import store


def pack(folder: Path, max_bytes: int, report: Report) -> Message:
    """The files pass the same checks as an upload's."""
    report(Message(step="Storing the files"))
    files = [Incoming(str(p.relative_to(folder)), p, disposable=True) for p in files_in(folder)]
    (scratch := folder.with_name(f"{folder.name}-packed")).mkdir()
    package = build_package(files, scratch, Limits(max_bytes))
    store.seal(package.root)  # Slow, so it is done here, while the worker renews the job's lease.
    return Message(package=package)
