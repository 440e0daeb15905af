"""What a function's schema says about a parameter, for formats whose values show no type."""

from typing import Any

from inference.engine.text.types import Json

_LIMITS = frozenset({"pattern", "format", "minLength", "maxLength", "allOf", "not"})
_MAX_ALTERNATIVES = 100  # References may form a cycle.


class Parameter:
    def __init__(self, function_schema: Json, name: str) -> None:
        self._alternatives: list[Json] = []
        pending = [_member(function_schema.get("properties"), name)]
        for _ in range(_MAX_ALTERNATIVES):
            if not (pending and isinstance(schema := pending.pop(), dict)):
                continue
            if isinstance(reference := schema.get("$ref"), str):
                schema = function_schema
                for step in reference.split("/")[1:]:
                    schema = _member(schema, step)
                pending.append(schema)
            elif isinstance(options := schema.get("anyOf", schema.get("oneOf")), list):
                pending += options
            else:
                self._alternatives.append(schema)

    def allows(self, kind: str) -> bool:
        return any(kind in _listed(schema.get("type")) for schema in self._alternatives)

    @property
    def takes_any_text(self) -> bool:
        return any(
            "string" in _listed(schema.get("type"))
            and schema.keys().isdisjoint({*_LIMITS, "enum", "const"})
            for schema in self._alternatives
        )

    @property
    def only_text(self) -> bool:
        others = ("integer", "number", "boolean", "array", "object")
        return self.allows("string") and not any(map(self.allows, others))

    @property
    def choices(self) -> list[Any]:
        """All the values that it may have, if the schema lists them and asks for nothing else."""
        found: list[Any] = []
        for schema in self._alternatives:
            values = [schema["const"]] if "const" in schema else schema.get("enum")
            if schema.get("type") == "null":
                values = [None]
            if not isinstance(values, list) or not schema.keys().isdisjoint(_LIMITS):
                return []
            found += values
        return found


def _member(holder: object, name: str) -> Any:
    return holder.get(name) if isinstance(holder, dict) else None


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]
