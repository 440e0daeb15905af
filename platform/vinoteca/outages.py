"""What the admin and the API answer when the database cannot do as they ask."""

import logging

from django.db import DataError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.deprecation import MiddlewareMixin

logger = logging.getLogger(__name__)

UNAVAILABLE = "The registry's database is not answering. Inference goes on; try this again later."


class DatabaseErrors(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, OperationalError):
            logger.warning("The database failed a request: %s", " ".join(str(error).split()))
            status, code, text = 503, "not_ready", UNAVAILABLE
        elif isinstance(error, DataError):  # PostgreSQL refuses a NUL even in a search.
            status, code, text = 400, "invalid", f"The database refused a value: {error}"
        else:
            return None
        if request.path.startswith("/api/"):
            return JsonResponse({"error": text, "code": code}, status=status)
        return HttpResponse(text, content_type="text/plain; charset=utf-8", status=status)
