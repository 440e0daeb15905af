"""What a model may be called."""

import difflib
import re
from collections.abc import Iterable

from registry.errors import BadSetting

MAX_LENGTH = 200
_SEGMENT = r"\w[\w.+-]*"

# URLs append these words to a name, so a model `team/ready` would clash with a route of `team`.
_ROUTE_WORDS = (
    "aliases|comparison|config|generate|generate_stream|infer|labels|load|metadata|ready|releases"
    "|reload|rollback|stats|token|traffic|unload|versions"
)
PATTERN = rf"{_SEGMENT}(?:/(?!(?:{_ROUTE_WORDS})(?:/|$)){_SEGMENT})?"


def check_name(name: str) -> None:
    if not name.strip():
        raise BadSetting("name", "Give the model a name, such as 'resnet' or 'team/resnet-50'.")
    if len(name) > MAX_LENGTH:
        raise BadSetting("name", f"A model's name has at most {MAX_LENGTH} characters.")
    if re.fullmatch(PATTERN, name):
        return
    if re.fullmatch(f"{_SEGMENT}/{_SEGMENT}", name):
        word = name.partition("/")[2]
        raise BadSetting("name", f"A name cannot end in '/{word}', which URLs use for a route.")
    raise BadSetting(
        "name",
        f"'{name}' is not a valid name. Use letters, digits, '_', '.', '+' and '-', starting with "
        "a letter or digit, and at most one '/', as in 'resnet' or 'team/resnet-50'.",
    )


def no_such_model(name: str, known: Iterable[str]) -> str:
    """Suggests the nearest of `known`, which must hold only names that the reader may see."""
    text = f"There is no model named '{name}'."
    by_lower_case = {each.lower(): each for each in known}
    close = difflib.get_close_matches(name[:MAX_LENGTH].lower(), by_lower_case, n=1, cutoff=0.7)
    return f"{text} Did you mean '{by_lower_case[close[0]]}'?" if close else text
