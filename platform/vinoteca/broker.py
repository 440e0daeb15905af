"""Celery's filesystem broker, with messages that appear whole.

The stock one creates a message's file and then writes it. A worker that reads in between dies.
"""

import time
import uuid
from pathlib import Path
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps


class Channel(filesystem.Channel):
    def _put(self, queue: str, payload: Any, **_: Any) -> None:
        draft = Path(self.data_folder_out, f"{time.time_ns()}_{uuid.uuid4()}")
        draft.write_text(dumps(payload))
        draft.rename(f"{draft}.{queue}.msg")  # Workers take only names that end like this.


class Transport(filesystem.Transport):
    Channel = Channel
