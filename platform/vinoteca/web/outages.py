"""What the admin and the API answer when the database or the disk cannot do as they ask."""

import errno
import logging

from django.db import DataError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from vinoteca.web.error_pages import error_response

logger = logging.getLogger(__name__)

UNAVAILABLE = "The registry's database is not answering. Inference goes on; try this again later."
_LOCKED = "Another process keeps the database locked. Inference goes on; try this again later."
_FULL = "The server's disk is full. Free some space, then try again."
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Outages(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        sqlite = getattr(error.__cause__, "sqlite_errorname", "")
        if sqlite == "SQLITE_FULL" or (isinstance(error, OSError) and error.errno in _NO_ROOM):
            status, code, text = 507, "disk_full", _FULL
        elif isinstance(error, OperationalError):
            status, code = 503, "not_ready"
            text = _LOCKED if sqlite.startswith("SQLITE_BUSY") else UNAVAILABLE
        elif isinstance(error, DataError):  # PostgreSQL refuses a NUL even in a search.
            status, code, text = 400, "invalid", f"The database refused a value: {error}"
        else:
            return None
        if status > 500:
            logger.warning("A change could not be stored: %s", " ".join(str(error).split()))
        return error_response(request, status, code, text)
