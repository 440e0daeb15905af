"""OpenAI's format for errors."""

from inference.engine.errors import ServingError
from inference.protocols import http

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def error_response(error: ServingError, headers: http.Headers = ()) -> http.Response:
    usual = "invalid_request_error" if error.status < 500 else "server_error"
    details = {
        "message": str(error),
        "type": _TYPES.get(error.status, usual),
        "param": getattr(error, "param", None),
        "code": error.code,
    }
    return http.json_error({"error": details}, error, headers)
