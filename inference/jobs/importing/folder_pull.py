"""Pulls a Hugging Face repository into a plain folder, with no registry."""

import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from inference.jobs.importing.convert_extra import require_extra
from inference.jobs.messages import Conversion, Download, Message
from inference.process.children import Child, ChildEnded
from registry.errors import Rejected
from registry.importers import Package, hub
from registry.importers.hub_links import Address

Report = Callable[[Message], None]


def pull(
    address: Address, weight_format: str, folder: Path, max_bytes: int, report: Report
) -> None:
    """A GGUF file joins the others in `folder`. Any other model replaces it, once it is whole."""
    commit, order, _ = hub.find(address, weight_format)
    if order.convert:
        require_extra()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".pull-", dir=folder.parent) as scratch:
        download = Download(address.repository, commit, order.paths, scratch, max_bytes)
        package = _run("downloader", download, report)
        if order.convert:
            source = str((package.root / package.entry).parent)
            package = _run(
                "converter", Conversion(source, weight_format, scratch, max_bytes), report
            )
        if address.file and folder.exists():
            for path in package.root.iterdir():
                path.replace(folder / path.name)
            return
        if folder.exists():
            folder.rename(Path(scratch, "replaced"))
        package.root.rename(folder)


def _run(module: str, request: object, report: Report) -> Package:
    with closing(Child(f"{__package__}.{module}")) as child:
        child.send(request)
        while True:
            try:
                messages: list[Message] = child.receive(Message, timeout=1)
            except ChildEnded as ended:
                raise Rejected(f"The {module} {ended}.") from None
            for message in messages:
                if message.package:
                    return message.package
                if message.error:
                    raise Rejected(message.error)
                report(message)
