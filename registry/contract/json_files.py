"""Parses JSON that people write by hand. Each error names the line or the key at fault."""

import json
from collections import Counter
from typing import Any, TypeVar

import msgspec

from registry.contract.serving import check_storable
from registry.errors import Rejected

T = TypeVar("T")


def parse(content: str | bytes, subject: str) -> Any:
    """Bytes may be UTF-8 or UTF-16, with or without a byte-order mark."""
    try:
        return json.loads(content, object_pairs_hook=_unique_keys, parse_constant=_refuse_constant)
    except json.JSONDecodeError as error:
        fault = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
    except UnicodeError:
        fault = "it is not UTF-8 text"
    except (ValueError, RecursionError) as error:
        fault = str(error)
    raise Rejected(f"{subject} is not valid JSON: {fault}.")


def convert(content: Any, kind: type[T], subject: str) -> T:
    try:
        check_storable(content)
        return msgspec.convert(content, kind)
    except (ValueError, RecursionError) as error:  # msgspec's errors are ValueErrors.
        fault = str(error).replace("`$.", "`").replace(" - at ", " at ").rstrip(".")
        raise Rejected(f"{subject} is not valid: {fault[:1000]}.") from None


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(content := dict(pairs)) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"an object has the key {key[:100]!a} twice")
    return content


def _refuse_constant(word: str) -> None:
    raise ValueError(f"{word} is not a number")
