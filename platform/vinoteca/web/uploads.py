"""Looks after the temporary files that Django makes of an upload."""

from contextlib import suppress

from django.http import HttpRequest, HttpResponse

from registry.storage import store
from vinoteca.web.error_pages import Handler


def temporary_files(get_response: Handler) -> Handler:
    """Protects an upload's files from the disk sweep, and deletes a file that was cut short."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if not (request.content_type or "").startswith("multipart/"):
            return get_response(request)
        with store.writing():
            response = get_response(request)
        for handler in request.upload_handlers:
            with suppress(OSError):  # Without this, the space is freed only by garbage collection.
                handler.upload_interrupted()
        return response

    return middleware
