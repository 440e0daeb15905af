"""Which JSON schemas constrained decoding can really enforce. The engine passes over what it does
not know, and the answer would then break the schema without a word."""

from collections.abc import Iterator
from typing import Any

import jsonschema

from inference.engine.generation.messages import Json

_IGNORED = (
    *("multipleOf", "uniqueItems", "contains", "not", "if", "$dynamicRef"),
    *("dependencies", "dependentRequired", "dependentSchemas"),
)
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_MAPS = ("properties", "patternProperties", "$defs", "definitions")
_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
_SINGLES = (
    *("items", "additionalProperties", "propertyNames"),
    *("unevaluatedItems", "unevaluatedProperties"),
)


def check_schema(schema: Json) -> None:
    """Raises ValueError, with the place and the cause."""
    try:
        jsonschema.Draft202012Validator.check_schema(schema, format_checker=None)
    except jsonschema.SchemaError as error:
        raise ValueError(f"At {error.json_path}: {error.message[:300]}.") from None
    for place, node in _nodes(schema, "$"):
        if fault := _fault(node, schema):
            raise ValueError(f"At {place}: {fault}.")


def _fault(node: Json, root: Json) -> str:
    for keyword in _IGNORED:
        if node.get(keyword, False) is not False:
            return f"'{keyword}' cannot be enforced"
    if len(node.get("allOf", ())) > 1:
        return "'allOf' cannot be enforced with more than one schema"
    if "pattern" in node and ("minLength" in node or "maxLength" in node):
        return "a length cannot be enforced beside 'pattern'; write it into the pattern"
    if missing := set(node.get("required", ())).difference(node.get("properties", ())):
        return f"'{min(missing)}' is required, but 'properties' does not describe it"
    followed: list[Any] = []
    while isinstance(node, dict) and "$ref" in node:
        if (reference := node["$ref"]) in followed:
            return f"'{reference}' refers only to itself"
        followed.append(reference)
        first, *steps = reference.split("/")
        target: Any = root if first == "#" else None
        for step in steps:
            target = target.get(step) if isinstance(target, dict) else None
        if target is None:
            return f"'{reference}' is not a place in this schema"
        node = target
    return ""


def _nodes(node: Any, place: str) -> Iterator[tuple[str, Json]]:
    if not isinstance(node, dict):
        return
    yield place, node
    for keyword, value in node.items():
        if keyword in _MAPS:
            for name, inner in value.items():
                yield from _nodes(inner, f"{place}.{keyword}.{name}")
        elif keyword in _LISTS:
            for index, inner in enumerate(value):
                yield from _nodes(inner, f"{place}.{keyword}[{index}]")
        elif keyword in _SINGLES:
            yield from _nodes(value, f"{place}.{keyword}")
