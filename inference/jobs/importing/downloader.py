"""The process in which an import job fetches a repository's files."""

import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

from inference.jobs.importing.packing import pack
from inference.jobs.messages import Download, Message
from inference.jobs.reporting import Report, serve
from registry.errors import Rejected
from registry.importers import hub_client


def download(request: Download, report: Report) -> Message:
    folder, where = Path(request.scratch, "download"), (request.repository, request.commit)
    report(Message(step="Asking for the files' sizes"))
    total = sum(hub_client.size(*where, path) for path in request.paths)
    if total > request.max_bytes:
        raise Rejected(
            f"The model's files are {total:,} bytes, and the limit is {request.max_bytes:,}. Start "
            "the server with a higher --max_upload_bytes."
        )
    if total > (free := shutil.disk_usage(request.scratch).free):
        raise Rejected(f"The model's files are {total:,} bytes, and the disk has {free:,} free.")

    report(Message(step=f"Downloading {total / 1e6:,.0f} MB", progress=0))
    thread = ThreadPoolExecutor(1)
    fetching = thread.submit(
        lambda: [hub_client.download(*where, path, folder) for path in request.paths]
    )
    while wait([fetching], timeout=0.25).not_done:
        with suppress(FileNotFoundError):  # A finished file has just been moved.
            # Count disk blocks, because a file may get its full size before its content.
            stored = sum(512 * path.stat().st_blocks for path in folder.rglob("*"))
            report(Message(progress=min(1, stored / max(total, 1))))
    fetching.result()
    shutil.rmtree(folder / ".cache", ignore_errors=True)
    return pack(folder, request.max_bytes, report)


if __name__ == "__main__":
    serve(Download, download)
