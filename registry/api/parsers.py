from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import BadRequest
from rest_framework.parsers import MultiPartParser


@contextmanager
def readable_parts() -> Iterator[None]:
    """Python's header parser fails on some parameters, such as `a*=x; a*0=y`."""
    try:
        yield
    except (LookupError, TypeError):
        raise BadRequest("A part of the form has a header that cannot be read.") from None


class FormParser(MultiPartParser):
    def parse(self, *args: Any, **kwargs: Any) -> Any:
        with readable_parts():
            return super().parse(*args, **kwargs)
