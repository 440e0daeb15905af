"""How a request names a version or an alias."""

import re

from inference.engine.errors import ModelNotFound
from inference.engine.lifecycle.catalogue import VersionSelector
from registry.contract.releases import ALIAS_PATTERN


def parse_selector(text: str | None) -> VersionSelector:
    if text is None or re.fullmatch(ALIAS_PATTERN, text):
        return text
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise ModelNotFound(f"'{text[:100]}' is not a version number or an alias.")
    return int(text) or None
