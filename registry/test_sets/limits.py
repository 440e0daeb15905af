"""How large a test set may be, and what its columns may be called."""

from registry.errors import Rejected

MAX_EXAMPLES, MAX_BYTES = 10_000, 256 << 20
LABEL_NAMES = ("label", "labels", "expected", "target", "targets", "class", "y", "y_test", "y_true")
TEXT_NAMES = ("text", "sentence", "prompt", "input", "inputs", "review", "content", "question")


def check_size(examples: int, size: int) -> None:
    if examples > MAX_EXAMPLES:
        raise Rejected(f"A test set has at most {MAX_EXAMPLES:,} examples. Take a sample.")
    if size > MAX_BYTES:
        raise Rejected(f"A test set has at most {MAX_BYTES >> 20} MiB, unpacked. Take a sample.")
