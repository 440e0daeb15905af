"""Why a request failed. Every protocol reports the same `code`; `status` is HTTP's."""


class ServingError(Exception):
    status = 500
    code = "internal_error"


class BadRequest(ServingError):
    status = 400
    code = "invalid_request"

    def __init__(self, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.param = param  # The request's field that is at fault.


class TooLong(BadRequest):
    code = "context_length_exceeded"


class WrongKind(BadRequest):
    code = "wrong_model_kind"


class InvalidInput(BadRequest):
    code = "invalid_input"


class NoResult(ServingError):
    """A pipeline split its data into no slices at all. Over HTTP, the reply has no body."""

    status = 204
    code = "no_result"


class Unauthorized(ServingError):
    status = 401
    code = "unauthorized"


class Forbidden(ServingError):
    status = 403
    code = "forbidden"


class ModelNotFound(ServingError):
    status = 404
    code = "model_not_found"


class SequenceNotFound(ServingError):
    status = 404
    code = "sequence_not_found"


class SequenceExists(ServingError):
    status = 409
    code = "sequence_exists"


class SequenceEnding(ServingError):
    status = 412
    code = "sequence_ending"


class TooLarge(ServingError):
    status = 413
    code = "too_large"


class OutOfMemory(TooLarge):
    code = "out_of_memory"


class ModelCrashed(ServingError):
    code = "model_crashed"


class QueueFull(ServingError):
    status = 429
    code = "queue_full"


class RateLimited(QueueFull):
    code = "rate_limit_exceeded"

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds  # How long until a request would be accepted.


class NotOffered(ServingError):
    status = 501
    code = "not_implemented"


class NotReady(ServingError):
    status = 503
    code = "not_ready"


class TooManySequences(ServingError):
    status = 503
    code = "too_many_sequences"


class DeadlineExceeded(ServingError):
    status = 504
    code = "deadline_exceeded"


class LoadError(ServingError):
    """A model cannot be read or compiled as its settings ask."""

    code = "load_failed"


class Unsupported(LoadError):
    """OpenVINO cannot run the file, whatever the settings. Another runtime may."""
