"""What a model may be called."""

import re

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
