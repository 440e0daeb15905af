"""How a line of the log is written."""

import json
import logging
from datetime import UTC, datetime

from inference.request_ids import current


class Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        request = f"[{found.decode()}] " if (found := current.get()) else ""
        time = self.formatTime(record, "%Y-%m-%d %H:%M:%S")
        return f"{time} {record.levelname} {request}{record.message}"


class Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "pid": record.process,
            "request_id": current.get().decode(),
            "message": record.getMessage(),
            "traceback": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps({name: value for name, value in fields.items() if value})
