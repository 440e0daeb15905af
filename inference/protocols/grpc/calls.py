"""What a method sees of its call on either transport, and how an error becomes a status."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple, Protocol

from grpc import StatusCode

from inference import request_ids
from inference.engine import quotas
from inference.engine.errors import QueueFull, RateLimited, ServingError, TooLarge
from registry.contract import limits

logger = logging.getLogger(__name__)

Message = Any  # Generated classes have no types.
Received = bytes | bytearray

ERROR_CODE = "vinoteca-error-code"
# The limit for calls without tensors. They are parsed on the event loop, before the access check.
MAX_METADATA_BYTES = 1 << 16
# A stream reads a message that is over the limit by up to this much, so that it can refuse that
# one request and go on.
LIMIT_MARGIN = 16 << 20
# An error's text is sent in a header, escaped to up to three times its size, and clients refuse
# headers beyond 8 KiB.
_MAX_DETAIL_BYTES = 2000
# These count apart, so that strangers cannot take the place of calls to models.
KEYLESS_STREAMS = quotas.Quota(limits.STREAMS, "open streams of health and reflection")
_STATUSES = {
    204: StatusCode.ABORTED,
    400: StatusCode.INVALID_ARGUMENT,
    401: StatusCode.UNAUTHENTICATED,
    403: StatusCode.PERMISSION_DENIED,
    404: StatusCode.NOT_FOUND,
    408: StatusCode.DEADLINE_EXCEEDED,
    409: StatusCode.ALREADY_EXISTS,
    412: StatusCode.FAILED_PRECONDITION,
    413: StatusCode.RESOURCE_EXHAUSTED,
    429: StatusCode.RESOURCE_EXHAUSTED,
    501: StatusCode.UNIMPLEMENTED,
    503: StatusCode.UNAVAILABLE,
    504: StatusCode.DEADLINE_EXCEEDED,
}


class Call(Protocol):
    """A cancellation or a passed deadline cancels the method's task."""

    @property
    def headers(self) -> Mapping[bytes, bytes]: ...

    async def read_only_message(self, limit: int) -> Received:
        """The request of a unary call."""

    async def read(self, limit: int) -> Received | None:
        """A stream's next request, or None at its end."""

    async def write(self, message: bytes) -> None:
        """Writes must not overlap. Raises `ConnectionError` if the call is broken."""


# It returns the last reply, if it has not written all of them. An exception fails the call.
Method = Callable[[Call], Awaitable[bytes | None]]


class Failure(NamedTuple):
    code: StatusCode
    details: str
    trailers: list[tuple[str, str]]

    @classmethod
    def of(cls, cause: Exception, request_id: bytes) -> "Failure":
        error = as_serving_error(cause)
        trailers = [(ERROR_CODE, error.code)]
        if request_id:
            trailers.append((request_ids.HEADER.decode(), request_id.decode()))
        if isinstance(error, QueueFull):
            seconds = math.ceil(error.seconds) if isinstance(error, RateLimited) else 1
            trailers.append(("retry-after", str(seconds)))
        details = str(error).encode(errors="replace")[:_MAX_DETAIL_BYTES].decode(errors="ignore")
        return cls(_STATUSES.get(error.status, StatusCode.INTERNAL), details, trailers)


def count_stream(quota: quotas.Quota) -> None:
    """Until the current call ends."""
    task = asyncio.current_task()
    assert task
    quota.take_for_task(task)


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"The request message is larger than the limit of {limit:,} bytes.")


def as_serving_error(error: Exception) -> ServingError:
    if isinstance(error, ServingError):
        return error
    logger.error("Error in a gRPC call", exc_info=error)
    return ServingError("The server failed. Its log has the details.")
