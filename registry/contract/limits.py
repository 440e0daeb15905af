"""Limits on requests and files. Each flag sets an environment variable, so child processes and the
library see the same values without Django."""

import os
import re
from dataclasses import dataclass
from functools import cached_property

from registry.contract.sizes import parse_size
from registry.errors import Rejected

GRACE_SECONDS = 10  # How long running requests get, by default, to finish when a server stops.
# A client must move this much within `STALL_SECONDS`. Otherwise a trickle of bytes would hold a
# connection for ever.
MIN_PROGRESS_BYTES = 16 << 10


@dataclass
class Limit:
    name: str
    default: str
    help: str
    most: int = 1 << 62

    @property
    def variable(self) -> str:
        return f"VINOTECA_{self.name.upper()}"

    @cached_property
    def value(self) -> int:
        try:
            return self.parse(os.environ.get(self.variable) or self.default)
        except ValueError as error:
            raise Rejected(f"{self.variable}: {error}") from None

    def parse(self, text: str) -> int:
        if self.name.endswith("_bytes"):
            return parse_size(text)
        digits = re.sub("[,_]", "", text.strip())
        if not (re.fullmatch("[0-9]{1,19}", digits) and 0 < int(digits) <= self.most):
            raise ValueError(f"'{text}' is not a whole number from 1 to {self.most:,}.")
        return int(digits)

    def __str__(self) -> str:
        """The value and its flag, so that an error message shows how to raise the limit."""
        return f"{self.value:,} (--{self.name})"


REQUEST_BYTES = Limit(
    "max_request_bytes", "1G", "The largest inference request, after decompression."
)
TEXT_BYTES = Limit(
    "max_text_request_bytes", "64M", "The largest request to a route that takes text or a file."
)
PENDING_BYTES = Limit(
    "max_pending_bytes", "2G", "The bodies, tensors and unread replies that a replica may hold."
)
# Python's own parsers fail at about twice the highest depth allowed here.
JSON_DEPTH = Limit("max_json_depth", "200", "How deeply a request's JSON may nest.", most=500)
JSON_VALUES = Limit(
    "max_json_values",
    "32_000_000",
    "The most values in nested JSON, a JSON output or a BYTES input.",
)
TENSOR_ELEMENTS = Limit("max_tensor_elements", "500_000_000", "The most elements in one input.")
# Pillow refuses larger images than the highest value allowed here.
IMAGE_PIXELS = Limit(
    "max_image_pixels", "64_000_000", "The most pixels in an image.", most=178_000_000
)
AUDIO_SECONDS = Limit("max_audio_seconds", "7_200", "The longest audio to transcribe.")
TEXTS = Limit("max_texts", "2048", "The most texts in a request to embed, classify or tokenize.")
TOKENS = Limit(
    "max_request_tokens",
    "4_000_000",
    "The most tokens in a request to embed, classify or tokenize.",
)
STREAMS = Limit("max_streams", "4096", "The most open SSE and gRPC streams on a replica.")
CONNECTIONS = Limit("max_connections", "10_000", "The most open connections on a replica's port.")
STALL_SECONDS = Limit(
    "max_stall_seconds", "60", "How long a client may take to send or read 16 KiB.", most=86_400
)
# Longer than the timeouts of clients and load balancers, so that they close a connection first.
IDLE_SECONDS = Limit(
    "max_idle_seconds", "620", "How long a connection may stay unused.", most=1_000_000
)
UPLOAD_BYTES = Limit("max_upload_bytes", "64G", "The largest upload or pull, packed or unpacked.")
UPLOAD_FILES = Limit("max_upload_files", "10_000", "The most files in an upload, packed or not.")
CACHE_BYTES = Limit(
    "max_cache_bytes", "20G", "The compile cache's size. Least recently used entries are removed."
)

OF_REQUESTS = (
    *(REQUEST_BYTES, TEXT_BYTES, PENDING_BYTES, JSON_DEPTH, JSON_VALUES, TENSOR_ELEMENTS),
    *(IMAGE_PIXELS, AUDIO_SECONDS, TEXTS, TOKENS, STREAMS),
    *(CONNECTIONS, STALL_SECONDS, IDLE_SECONDS),
)
OF_FILES = (UPLOAD_BYTES, UPLOAD_FILES, CACHE_BYTES)
