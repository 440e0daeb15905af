"""Converts a tree to the types that a struct declares, and records the line of each value."""

import difflib
import json
import math
import re
from collections.abc import Collection
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

import msgspec

from vinoteca.registry_file.format.mistakes import Mistakes, Place, quoted
from vinoteca.registry_file.format.tree import Node

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_DECIMAL = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_NOUNS: dict[type, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "a text",
    list: "a list",
    dict: "keys with values",
}


class Keys(NamedTuple):
    """Annotates a dict whose keys are known, and have a type each."""

    types: dict[str, Any]


def convert(node: Node, kind: Any, mistakes: Mistakes, place: Place = ()) -> Any:
    """The result is of no use if this has added to the mistakes."""
    mistakes.lines[place] = node.line
    known = len(mistakes.found)
    try:
        value = _convert(node, kind, mistakes, place)
        if get_origin(kind) is Annotated and len(mistakes.found) == known:
            _check_constraints(value, kind)
    except ValueError as error:
        key = next((str(each) for each in reversed(place) if isinstance(each, str)), "")
        mistakes.add(place, f"{key[:100]}: {error}" if key else str(error))
        return None
    return value


def _convert(node: Node, kind: Any, mistakes: Mistakes, place: Place) -> Any:
    origin, arguments, given = get_origin(kind) or kind, get_args(kind), node.value
    if origin is Annotated:
        if isinstance(arguments[1], Keys):
            return _fields(node, arguments[1].types, mistakes, place)
        return _convert(node, arguments[0], mistakes, place)
    if origin in (Union, UnionType):
        if given is None and NoneType in arguments:
            return None
        fitting = (each for each in arguments if _container(each) is type(given))
        return convert(node, next(fitting, arguments[0]), mistakes, place)
    if kind is Any:
        if not isinstance(given, dict | list):
            return _untyped(node)
        origin, arguments = (dict, (str, Any)) if isinstance(given, dict) else (list, (Any,))
    if isinstance(origin, type) and issubclass(origin, msgspec.Struct):
        return _struct(node, origin, mistakes, place)
    if origin is dict:
        keyed = ((_key(k, v, arguments[0], mistakes), v) for k, v in _mapping(node).items())
        return {key: convert(each, arguments[1], mistakes, (*place, key)) for key, each in keyed}
    if origin is list:
        if not isinstance(given, list):
            raise _wrong(list, node)
        return [convert(each, arguments[0], mistakes, (*place, n)) for n, each in enumerate(given)]
    if origin in _NOUNS:
        return _scalar(node, origin)
    if given not in arguments:  # What remains is a Literal.
        raise ValueError(f"Give one of {', '.join(map(repr, arguments))}.")
    return given


def _container(kind: Any) -> Any:
    origin = get_origin(kind) or kind
    return _container(get_args(kind)[0]) if origin is Annotated else origin


def _struct(node: Node, kind: type[msgspec.Struct], mistakes: Mistakes, place: Place) -> Any:
    fields, known = msgspec.structs.fields(kind), len(mistakes.found)
    values = _fields(node, {each.name: each.type for each in fields}, mistakes, place)
    if len(mistakes.found) > known:
        return None
    if missing := [each.name for each in fields if each.required and each.name not in values]:
        raise ValueError(f"The key '{missing[0]}' is missing.")
    return kind(**values)


def _fields(node: Node, types: dict[str, Any], mistakes: Mistakes, place: Place) -> dict[str, Any]:
    values = {}
    for key, each in _mapping(node).items():
        if key in types:
            values[key] = convert(each, types[key], mistakes, (*place, key))
        else:
            mistakes.found.append((each.line, _unknown(key, types, place)))
    return values


def _unknown(key: str, known: Collection[str], place: Place) -> str:
    text = f"There is no key {quoted(key)} here."
    if close := difflib.get_close_matches(key[:100].lower(), known, n=1, cutoff=0.7):
        return f"{text} Did you mean '{close[0]}'?"
    if place[-1:] == ("settings",):
        return f"{text} It is not a setting; check its spelling and its indentation."
    return f"{text} The keys are {', '.join(known)}."


def _mapping(node: Node) -> dict[str, Node]:
    if not isinstance(node.value, dict | None):
        raise _wrong(dict, node)
    return node.value or {}


def _key(key: str, node: Node, kind: Any, mistakes: Mistakes) -> Any:
    if _container(kind) is not int:
        return key
    if not re.fullmatch("[1-9][0-9]{0,17}", key):
        text = f"{quoted(key)} is not a version's number. Write 1, 2, 3 and so on."
        mistakes.found.append((node.line, text))
        return key
    return int(key)


def _scalar(node: Node, kind: type) -> Any:
    text = node.value
    if kind is str and isinstance(text, str | None):
        return text or ""
    if isinstance(text, str):
        if kind is bool and text.lower() in _BOOLEANS:
            return _BOOLEANS[text.lower()]
        # A leading zero would mean octal to some readers of YAML, and decimal to others.
        if kind is int and re.fullmatch("[-+]?(0|[1-9][0-9_]{0,24})", text):
            return int(text.replace("_", ""))
        if kind is float and _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
            return float(text)
    raise _wrong(kind, node)


def _untyped(node: Node) -> Any:
    """Only what JSON would read as a number, true or false is one."""
    if node.plain and isinstance(node.value, str):
        if node.value.lower() in ("true", "false"):
            return node.value.lower() == "true"
        if re.fullmatch(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+([eE][-+][0-9]{1,2})?)?", node.value):
            return json.loads(node.value)
    return node.value


def _check_constraints(value: Any, kind: Any) -> None:
    if isinstance(limits := get_args(kind)[1], msgspec.Meta) and not isinstance(value, list):
        try:
            msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            raise ValueError(limits.description or f"{error}.".replace("`", "")) from None


def _wrong(kind: type, node: Node) -> ValueError:
    given = node.value
    found = quoted(given) if isinstance(given, str) else _NOUNS.get(type(given), "nothing")
    return ValueError(f"Give {_NOUNS[kind]}, not {found}.")
