"""What all gRPC calls share: the caller's metadata, and how an error becomes a status."""

import logging
import math
from typing import Any

from grpc import StatusCode

from inference import request_ids
from inference.engine.errors import QueueFull, RateLimited, ServingError, TooLarge

logger = logging.getLogger(__name__)

Context = Any  # A grpc.aio.ServicerContext.
Message = Any  # Generated classes have no types.

ERROR_CODE = "vinoteca-error-code"
# The limit for calls without tensors. They are parsed on the event loop, before the access check.
MAX_METADATA_BYTES = 1 << 16
# An error's text is sent in a header, escaped to up to three times its size, and clients refuse
# headers beyond 8 KiB.
_MAX_DETAIL_BYTES = 2000
_STATUSES = {
    204: StatusCode.ABORTED,
    400: StatusCode.INVALID_ARGUMENT,
    401: StatusCode.UNAUTHENTICATED,
    403: StatusCode.PERMISSION_DENIED,
    404: StatusCode.NOT_FOUND,
    409: StatusCode.ALREADY_EXISTS,
    412: StatusCode.FAILED_PRECONDITION,
    413: StatusCode.RESOURCE_EXHAUSTED,
    429: StatusCode.RESOURCE_EXHAUSTED,
    501: StatusCode.UNIMPLEMENTED,
    503: StatusCode.UNAVAILABLE,
    504: StatusCode.DEADLINE_EXCEEDED,
}


class Peer:
    """A call's metadata, as the headers that the `Authorizer` reads."""

    __slots__ = ("headers",)

    def __init__(self, context: Context) -> None:
        self.headers: dict[bytes, bytes] = {
            key.encode(): value.encode(errors="replace")
            for key, value in context.invocation_metadata()
            if isinstance(value, str)
        }
        request_ids.begin(self.headers.items())


def check_size(data: bytes, limit: int) -> None:
    if len(data) > limit:
        raise TooLarge(f"The request message is larger than the limit of {limit:,} bytes.")


def as_serving_error(error: Exception) -> ServingError:
    if isinstance(error, ServingError):
        return error
    logger.error("Error in a gRPC call", exc_info=error)
    return ServingError("The server failed. Its log has the details.")


def fail(context: Context, cause: Exception) -> bytes:
    """Sets the call's error status. Returns an empty message for the handler to return."""
    error = as_serving_error(cause)
    trailers = [(ERROR_CODE, error.code)]
    if request_id := request_ids.current.get():
        trailers.append((request_ids.HEADER.decode(), request_id.decode()))
    if isinstance(error, QueueFull):
        seconds = math.ceil(error.seconds) if isinstance(error, RateLimited) else 1
        trailers.append(("retry-after", str(seconds)))
    details = str(error).encode(errors="replace")[:_MAX_DETAIL_BYTES].decode(errors="ignore")
    context.set_code(_STATUSES.get(error.status, StatusCode.INTERNAL))
    context.set_details(details)
    context.set_trailing_metadata(tuple(trailers))
    return b""
