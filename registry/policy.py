"""Version policies: which of a model's ready versions are loaded."""

from collections.abc import Iterable, Set
from typing import Any

_FORMS = '{"latest": {"num_versions": 1}}, {"specific": {"versions": [1, 2]}} or {"all": {}}'


def default_policy() -> dict[str, Any]:
    return {"latest": {"num_versions": 1}}


def check_policy(policy: object) -> None:
    match policy:
        case dict() if len(policy) != 1:
            pass
        case {"all": dict(options)} if not options:
            return
        case {"latest": dict(options)} if set(options) <= {"num_versions"}:
            if _is_count(options.get("num_versions", 1)):
                return
        case {"specific": {"versions": [*numbers], **rest}} if numbers and not rest:
            if all(map(_is_count, numbers)):
                return
    raise ValueError(f"A version policy is one of {_FORMS}, with numbers from 1 up.")


def choose(
    policy: dict[str, Any], ready: Iterable[int], optimized: Set[int] = frozenset()
) -> list[int]:
    """An optimized version is chosen only if the policy names it."""
    numbers = sorted(ready)
    if "specific" not in policy:
        numbers = [number for number in numbers if number not in optimized]
    if "latest" in policy:
        return numbers[-policy["latest"].get("num_versions", 1) :]
    if "specific" in policy:
        return [number for number in numbers if number in policy["specific"]["versions"]]
    return numbers


def describe(policy: dict[str, Any]) -> str:
    """The short form that the admin shows and `parse` reads."""
    if "latest" in policy:
        count = policy["latest"].get("num_versions", 1)
        return "latest" if count == 1 else f"latest {count}"
    if "specific" in policy:
        return ", ".join(map(str, policy["specific"]["versions"]))
    return "all"


def parse(text: str) -> dict[str, Any]:
    match text.lower().replace(",", " ").split():
        case [] | ["latest"]:
            return default_policy()
        case ["all"]:
            return {"all": {}}
        case ["latest", count] if _is_count_text(count):
            return {"latest": {"num_versions": int(count)}}
        case numbers if all(map(_is_count_text, numbers)):
            return {"specific": {"versions": [int(number) for number in numbers]}}
    raise ValueError("Write 'latest', 'latest 2', 'all', or version numbers such as '1, 3'.")


def _is_count(value: object) -> bool:
    return type(value) is int and 0 < value < 10**18


def _is_count_text(text: str) -> bool:
    return text.isdecimal() and len(text) <= 18 and int(text) > 0
