"""A JSON schema as a grammar. What cannot be enforced is refused, never ignored."""

import json
import re
from collections.abc import Callable, Container
from typing import Any
from urllib.parse import unquote

import jsonschema

from inference.engine.text.types import Json
from inference.kinds.generation.grammar import keywords, numbers, patterns, strings
from inference.kinds.generation.grammar.rules import Rules, either, literal

Member = Callable[[str, str], str]  # From a key and the expression for its value, one for both.


class SchemaError(Exception):
    def __init__(self, place: str, fault: object) -> None:
        super().__init__(f"At {place}: {str(fault)[:300]}.")


def _check(schema: Any, place: str) -> None:
    try:
        jsonschema.Draft202012Validator.check_schema(schema, format_checker=None)
    except jsonschema.SchemaError as error:
        raise SchemaError(place + error.json_path.removeprefix("$"), error.message) from None


class Translation:
    def __init__(self, rules: Rules, root: Json) -> None:
        self._rules = rules
        self._root = keywords.upgraded(root)
        self._references: dict[str, str] = {}
        _check(self._root, "$")

    def root(self) -> str:
        return self.value(self._root, "$")

    def named_members(self, member: Member, separator: str) -> str:
        """The root's properties in another syntax than JSON."""
        node = keywords.constraints(self._root)
        if others := node.keys() - {"type", "properties", "required", "additionalProperties"}:
            raise SchemaError(
                "$", f"'{min(others)}' cannot be enforced in this model's tool format"
            )
        try:
            return self._chain(_named(node), node.get("required", ()), "$", member, separator)
        except ValueError as error:
            raise SchemaError("$", error) from None

    def value(self, schema: Any, place: str, followed: tuple[str, ...] = ()) -> str:
        """`followed` lists the references resolved at this depth of the value, to detect cycles."""
        try:
            node = keywords.constraints(schema)
            if node.keys() & keywords.COMBINING:
                return self._combined(node, place, followed)
            return self._rules.name(self._plain(node, place))
        except (ValueError, OverflowError) as error:
            raise SchemaError(place, error) from None

    def _combined(self, node: Json, place: str, followed: tuple[str, ...]) -> str:
        if (reference := node.pop("$ref", None)) is not None:
            if reference in followed:
                raise ValueError(f"'{reference}' leads back to itself")
            followed, target = (*followed, reference), self._resolve(reference)
            if node:
                return self.value(keywords.merged(node, target), place, followed)
            if reference not in self._references:
                name = self._references[reference] = self._rules.reserve()
                self._rules.define(name, self.value(target, reference, followed))
            return self._references[reference]
        if parts := node.pop("allOf", None):
            for part in parts:
                node = keywords.merged(node, part)
            return self.value(node, place, followed)
        keyword = "anyOf" if "anyOf" in node else "oneOf"
        options = enumerate(node.pop(keyword))
        return either(
            self.value(keywords.merged(node, option), f"{place}.{keyword}[{index}]", followed)
            for index, option in options
        )

    def _resolve(self, reference: str) -> Any:
        first, *steps = reference.split("/")
        target: Any = self._root if first == "#" else None
        for step in steps:
            members = dict(enumerate(target)) if isinstance(target, list) else target
            key = unquote(step).replace("~1", "/").replace("~0", "~")
            found = members.items() if isinstance(members, dict) else ()
            target = next((member for name, member in found if str(name) == key), None)
        if not isinstance(target, dict | bool):
            raise ValueError(f"'{reference}' is not a place in this schema")
        if not re.fullmatch(r"#(/(\$defs|definitions)/[^/]*)?", reference):
            _check(target, reference)  # The check of the root may not have seen it as a schema.
        return target

    def _plain(self, node: Json, place: str) -> str:
        for keyword in keywords.UNENFORCEABLE:
            if node.get(keyword, False) is not False:
                raise ValueError(f"'{keyword}' cannot be enforced")
        implied = [kind for kind, own in keywords.BY_TYPE.items() if own & node.keys()]
        if "const" in node or "enum" in node:
            values = [node["const"]] if "const" in node else node["enum"]
            # Without the keywords that hold schemas, whose references the validator would fetch.
            simple = node.keys() - keywords.BY_TYPE["object"] - keywords.BY_TYPE["array"]
            if simple != node.keys() and any(isinstance(v, dict | list) for v in values):
                raise ValueError("limits on members cannot be enforced beside 'enum' or 'const'")
            if "pattern" in node:
                node["pattern"] = patterns.in_python(node["pattern"])
            fits = jsonschema.Draft202012Validator({key: node[key] for key in simple}).is_valid
            return either(literal(json.dumps(v, ensure_ascii=False)) for v in values if fits(v))
        kinds = keywords.listed(node.get("type", implied or "value"))
        return either(self._typed(kind, node, place) for kind in kinds)

    def _typed(self, kind: str, node: Json, place: str) -> str:
        if kind == "object":
            return f'"{{" {self._members(node, place)} "}}"'
        if kind == "array":
            return f'"[" {self._items(node, place)} "]"'
        if kind == "string":
            return _string(self._rules, node)
        if kind in ("integer", "number"):
            if node.get("multipleOf", 1) != 1:
                raise ValueError("'multipleOf' cannot be enforced")
            kind = "integer" if "multipleOf" in node else kind
            if node.keys() & numbers.BOUNDS:
                return numbers.bounded(self._rules, node, integer=kind == "integer")
        return kind

    def _members(self, node: Json, place: str) -> str:
        """If the schema names properties, only those are generated, in the schema's order."""
        required = dict.fromkeys(node.get("required", ()))
        others = node.get("additionalProperties", node.get("unevaluatedProperties"))
        named = _named(node)
        least, most = node.get("minProperties", 0), node.get("maxProperties")
        if not named:
            closed = others is False or (others is None and "properties" in node)
            return self._free_members(node, False if closed else others, least, most, place)
        for keyword in ("patternProperties", "propertyNames"):
            if keyword in node:
                raise ValueError(f"'{keyword}' cannot be enforced beside named properties")
        if least > len(required) or (most is not None and most < len(named)):
            raise ValueError("a count of properties cannot be enforced beside named ones")
        return self._chain(named, required, place, _json_member, "comma")

    def _chain(
        self, named: Json, required: Container[str], place: str, member: Member, separator: str
    ) -> str:
        opening = following = '""'
        for key, inner in reversed(named.items()):
            rest = f"{member(key, self.value(inner, f'{place}.properties.{key}'))} {following}"
            optional = key not in required
            opening = self._rules.name(either([rest, *[opening] * optional]))
            following = self._rules.name(either([f"{separator} {rest}", *[following] * optional]))
        return opening

    def _free_members(
        self, node: Json, others: Any, least: int, most: int | None, place: str
    ) -> str:
        by_pattern = node.get("patternProperties", {})
        if least > 1 or len(by_pattern) > 1:
            keyword = "minProperties" if least > 1 else "patternProperties"
            raise ValueError(f"'{keyword}' cannot be enforced beyond one")
        keys = keywords.merged({"type": "string"}, node.get("propertyNames", True))
        for pattern, inner in by_pattern.items():
            keys, others = keywords.merged(keys, {"pattern": pattern}), inner
        if others is False:
            return _separated(self._rules, "value", least, 0)
        key = self.value(keys, f"{place}.propertyNames")
        value = self.value(True if others is None else others, f"{place}.additionalProperties")
        return _separated(self._rules, f"{key} colon {value}", least, most)

    def _items(self, node: Json, place: str) -> str:
        least, most = node.get("minItems", 0), node.get("maxItems")
        fixed = [
            self.value(inner, f"{place}.prefixItems[{index}]")
            for index, inner in enumerate(node.get("prefixItems", [])[:most])
        ]
        rest = node.get("items", node.get("unevaluatedItems", not fixed or least > len(fixed)))
        item = "value" if rest is False else self.value(rest, f"{place}.items")
        most = len(fixed) if rest is False else most
        if not fixed:
            return _separated(self._rules, item, least, most)
        more = self._rules.repeated(
            f"comma {item}", max(0, least - len(fixed)), most and most - len(fixed)
        )
        return f"{' comma '.join(fixed)} {more}"


def _named(node: Json) -> Json:
    """The schema of each property that may be generated."""
    required = node.get("required", ())
    others = node.get("additionalProperties", node.get("unevaluatedProperties"))
    named = dict(node.get("properties", {}))
    named |= {key: True if others is None else others for key in required if key not in named}
    return {key: inner for key, inner in named.items() if inner is not False or key in required}


def _json_member(key: str, value: str) -> str:
    return f"{literal(json.dumps(key, ensure_ascii=False))} colon {value}"


def _string(rules: Rules, node: Json) -> str:
    least, most = node.get("minLength", 0), node.get("maxLength")
    pattern = node.get("pattern", patterns.FORMATS.get(node.get("format", "")))
    if pattern is None:
        inside = (
            strings.of_length(rules, least, most) if least or most is not None else "string_rest"
        )
    elif least > 1 or most is not None:
        raise ValueError("a length cannot be enforced beside a pattern or format")
    else:
        inside = patterns.matching(rules, pattern, least)
    return f"{strings.QUOTE} {inside}"


def _separated(rules: Rules, item: str, least: int, most: int | None) -> str:
    if most == 0:
        return rules.repeated(item, least, 0)
    more = rules.repeated(f"comma {item}", max(0, least - 1), most and most - 1)
    return f"({item} {more}){'' if least else '?'}"
