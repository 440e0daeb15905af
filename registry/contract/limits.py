"""What callers may ask of a process. Each limit is a flag, which sets a variable: so child
processes and the library see the same values, and none of them needs Django."""

import os
import re
from dataclasses import dataclass
from functools import cached_property

from registry.contract.sizes import parse_size
from registry.errors import Rejected

GRACE_SECONDS = 10  # By default, for running requests to end once a server stops.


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
        """For a refusal, whose reader may be the one who can raise it."""
        return f"{self.value:,} (--{self.name})"


REQUEST_BYTES = Limit(
    "max_request_bytes", "1G", "The largest inference request, after decompression."
)
TEXT_BYTES = Limit("max_text_request_bytes", "64M", "The same, on the routes that take text.")
PENDING_BYTES = Limit(
    "max_pending_bytes", "2G", "The bodies of all the requests that a replica is working on."
)
# Python's parsers stop at about twice this by themselves.
JSON_DEPTH = Limit("max_json_depth", "200", "How deeply a request's JSON may nest.", most=500)
JSON_VALUES = Limit(
    "max_json_values", "32_000_000", "Values in nested JSON or a JSON output, or BYTES elements."
)
TENSOR_ELEMENTS = Limit("max_tensor_elements", "500_000_000", "The elements of one input.")
# Pillow refuses more.
IMAGE_PIXELS = Limit("max_image_pixels", "64_000_000", "The pixels of an image.", most=178_000_000)
TEXTS = Limit("max_texts", "2048", "The texts of a request to embed, classify or tokenize.")
TOKENS = Limit("max_request_tokens", "4_000_000", "The tokens in all texts of such a request.")
STREAMS = Limit("max_streams", "4096", "A replica's open streams, over SSE and gRPC.")
CONNECTIONS = Limit("max_connections", "10_000", "A replica's open HTTP connections.")
STALL_SECONDS = Limit(
    "max_stall_seconds", "60", "How long a client may take to send or read 16 KiB.", most=86_400
)
# Longer than clients' and load balancers' own, so that they are the ones to close.
IDLE_SECONDS = Limit(
    "max_idle_seconds", "620", "How long a connection may stay unused.", most=1_000_000
)
UPLOAD_BYTES = Limit("max_upload_bytes", "64G", "The largest upload or pull, packed or unpacked.")
UPLOAD_FILES = Limit("max_upload_files", "10_000", "The files of an upload, packed or not.")
CACHE_BYTES = Limit(
    "max_cache_bytes", "20G", "The compile cache's size. Beyond it, what was used longest ago goes."
)

OF_REQUESTS = (
    *(REQUEST_BYTES, TEXT_BYTES, PENDING_BYTES, JSON_DEPTH, JSON_VALUES, TENSOR_ELEMENTS),
    *(IMAGE_PIXELS, TEXTS, TOKENS, STREAMS, CONNECTIONS, STALL_SECONDS, IDLE_SECONDS),
)
OF_FILES = (UPLOAD_BYTES, UPLOAD_FILES, CACHE_BYTES)
