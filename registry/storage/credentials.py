"""Keeps credentials out of the errors of cloud clients, which quote the URL or header at fault."""

import os
import re

_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "HF_TOKEN")
_MIN_LENGTH = 8  # A shorter secret could match part of an ordinary word, so it is not masked.
_IN_A_REQUEST = re.compile(r"(?<=://)[^\s'\"]+(?=@)|(?:(?<=sig=)|(?<=Signature=))[^&;\s'\"]+")


def without_credentials(error: object) -> str:
    text = _IN_A_REQUEST.sub("***", str(error))
    # Word by word, since a stray line break is the usual reason why a value gets quoted.
    words = (word for name in _VARIABLES for word in os.environ.get(name, "").split())
    for word in sorted(words, key=len, reverse=True):
        text = text.replace(word, "***") if len(word) >= _MIN_LENGTH else text
    return text
