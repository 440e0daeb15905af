"""JSON Schema's keywords: which of them constrain a value, and how schemas are normalized."""

from typing import Any

from inference.engine.text.types import Json
from inference.kinds.generation.grammar import numbers

UNENFORCEABLE = (
    *("contains", "not", "if", "$dynamicRef", "uniqueItems"),
    *("dependencies", "dependentRequired", "dependentSchemas"),
)
BY_TYPE = {
    "object": {"properties", "required", "additionalProperties", "patternProperties"}
    | {"propertyNames", "minProperties", "maxProperties", "unevaluatedProperties"},
    "array": {"items", "prefixItems", "minItems", "maxItems", "unevaluatedItems"},
    "string": {"pattern", "format", "minLength", "maxLength"},
    "number": {*numbers.BOUNDS, "multipleOf"},
}
COMBINING = {"$ref", "allOf", "anyOf", "oneOf"}
# Any other keyword is an annotation, such as `description`.
_CONSTRAINING = {"type", "enum", "const", *COMBINING, *UNENFORCEABLE}.union(*BY_TYPE.values())


def upgraded(node: Any) -> Any:
    """Rewrites older drafts' tuples and exclusive bounds, which many tools still produce."""
    if isinstance(node, list):
        return [upgraded(member) for member in node]
    if not isinstance(node, dict):
        return node
    node = {key: v if key in ("const", "enum") else upgraded(v) for key, v in node.items()}
    if isinstance(node.get("items"), list):
        node["prefixItems"], node["items"] = node["items"], node.get("additionalItems", False)
    for bound, flag in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if bound in node and isinstance(node.get(flag), bool) and node.pop(flag):
            node[flag] = node.pop(bound)
    return node


def constraints(schema: Any) -> Json:
    if schema is False:
        raise ValueError("no value satisfies it")
    if schema is True:
        return {}
    counts = ("Length", "Items", "Properties")  # 3.0 is a valid count too.
    return {
        keyword: int(value) if keyword.startswith("m") and keyword.endswith(counts) else value
        for keyword, value in schema.items()
        if keyword in _CONSTRAINING
    }


def merged(node: Json, other: Any) -> Json:
    """One schema that requires both. Raises ValueError if their keywords conflict."""
    result, other = dict(node), constraints(other)
    for one, two in ((node, other), (other, node)):
        unknown = two.get("properties", {}).keys() - one.get("properties", {}).keys()
        if unknown and one.get("additionalProperties", True) is not True:
            raise ValueError("'additionalProperties' cannot be enforced across combined schemas")
    for keyword, value in other.items():
        if (ours := result.setdefault(keyword, value)) == value:
            continue
        if keyword in ("required", "allOf"):
            result[keyword] = ours + value
        elif keyword == "properties":
            both = {key: {"allOf": [ours[key], value[key]]} for key in ours if key in value}
            result[keyword] = ours | value | both
        elif keyword == "type":
            result[keyword] = [kind for kind in listed(ours) if kind in listed(value)]
        elif keyword == "$ref":
            result["allOf"] = [*result.get("allOf", ()), {keyword: value}]
        else:
            raise ValueError(f"two values of '{keyword}' cannot be enforced together")
    return result


def listed(kinds: str | list[str]) -> list[str]:
    return [kinds] if isinstance(kinds, str) else kinds
