"""Celery's filesystem broker, made to outlive a kill or a full disk.

The stock broker writes messages and its table of queues in place. A half-written message crashes a
worker, and a half-written table keeps every worker from starting.
"""

import time
import uuid
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem, virtual
from kombu.utils.json import dumps, loads


class Channel(filesystem.Channel):
    # Each message names its queue, so the table can stay in memory.
    supports_fanout = False
    get_table = virtual.Channel.get_table

    def _put(self, queue: str, payload: Any, **_: Any) -> None:
        draft = Path(self.data_folder_out, f"{time.time_ns()}_{uuid.uuid4()}.draft")
        try:
            draft.write_text(dumps(payload), "utf-8")
            draft.rename(draft.with_suffix(f".{queue}.msg"))
        finally:
            draft.unlink(missing_ok=True)

    def _get(self, queue: str) -> Any:
        """Writes nothing. A message emptied by a power cut is dropped; its job is sent again."""
        for path in sorted(Path(self.data_folder_in).glob(f"*.{queue}.msg")):
            with suppress(OSError, ValueError):
                content = path.read_bytes()
                path.unlink()  # Of several workers, one succeeds.
                return loads(content)
        raise Empty


class Transport(filesystem.Transport):
    Channel = Channel
