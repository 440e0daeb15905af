"""Opens a language model in a user's own folder, which may be read-only or change at any time."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from inference.engine.errors import LoadError
from inference.kinds.generation.gguf.header import parts
from registry.contract.specs import Source


@contextmanager
def openable(source: Source) -> Iterator[Path]:
    """The path to give GenAI. It is valid until the block ends.

    GenAI opens a GGUF file for writing, though it only reads, so a read-only file is copied.
    """
    path = Path(source.path)
    if path.suffix != ".gguf":
        yield path.parent
    elif all(os.access(part, os.W_OK) for part in parts(path)):
        yield path
    else:
        with ExitStack() as held:
            try:
                links = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="vinoteca-")))
                Path(source.cache_dir).mkdir(parents=True, exist_ok=True)
                for part in parts(path):
                    # The copy has no name, so even a killed process leaves no gigabytes behind.
                    copy = held.enter_context(tempfile.TemporaryFile(dir=source.cache_dir))
                    with part.open("rb") as original:
                        shutil.copyfileobj(original, copy)
                    copy.flush()
                    (links / part.name).symlink_to(f"/dev/fd/{copy.fileno()}")
            except OSError as error:
                raise LoadError(
                    f"OpenVINO GenAI opens only writable GGUF files, and '{path.name}' is "
                    f"read-only and could not be copied to {source.cache_dir}: {error.strerror}. "
                    "Make room there, or let the server's user write to the file."
                ) from None
            yield links / path.name
