"""Models from Hugging Face, pulled once and served with any settings."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import CACHE, processes, vinoteca_server
from benchmarks.processes import Server

NAME = "model"


def pull(suite: str, repository: str, *flags: str) -> Path:
    """The folder with the model's files, as `vinoteca pull` leaves them."""
    data_dir = CACHE / suite
    if not any(data_dir.glob("models/*/**/*.xml")):
        command = [sys.executable, "-m", "vinoteca", "pull", repository, *flags]
        processes.run([*command, "--data_dir", data_dir], what="The pull", timeout=1800)
    return next(path for path in data_dir.glob("models/*") if any(path.rglob("*.xml")))


@contextmanager
def serve(folder: Path, settings: Mapping[str, object]) -> Iterator[Server]:
    """It is started a second time, so that it is timed as its peers are: on a model that it has."""
    with TemporaryDirectory(dir=CACHE) as data_dir:
        with vinoteca_server.start(Path(data_dir)) as server:
            upload(server, folder, settings)
        with vinoteca_server.start(Path(data_dir)) as server:
            yield server


def upload(server: Server, folder: Path, settings: Mapping[str, object], name: str = NAME) -> None:
    """The files are streamed, since httpx takes many minutes to send gigabytes from memory."""
    paths = [path for path in folder.rglob("*") if path.is_file()]
    vinoteca_server.api(server, "POST", "models/", json={"name": name, **settings})
    with ExitStack() as stack:
        vinoteca_server.api(
            server,
            "POST",
            f"models/{name}/versions/",
            files=[("files", stack.enter_context(path.open("rb"))) for path in paths],
            data={"paths": [str(path.relative_to(folder)) for path in paths]},
            timeout=600,
        )
    vinoteca_server.await_serving(server, name)
