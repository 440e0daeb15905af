"""Compares two versions: what would break, and the traffic of each in the last hour."""

import math
from typing import Any, NamedTuple

from registry.contract import compatibility
from registry.errors import Rejected
from registry.models import Evaluation, Model, Version
from registry.reports import traffic


class Flag(NamedTuple):
    against: int
    breaks: list[str]


class Row(NamedTuple):
    """One thing that was said about two versions. A side is None if that version lacks it."""

    name: str
    first: str | float | None
    second: str | float | None
    change: float | None = None  # Of a metric that both have.


def flag(version: Version) -> Flag | None:
    """What `version` breaks for clients of the live version or, if it is live, the previous one."""
    model = version.model
    live = model.plan().live
    others = {
        each.number: each
        for each in model.versions.all()
        if each.stored_findings
        and (each.number < version.number or (each.number in live and version.number not in live))
    }
    against = max(others, key=lambda number: (live.get(number, 0), number), default=0)
    found = _breaks(others[against], version) if against else []
    return Flag(against, found) if found else None


def compare(model: Model, numbers: list[str]) -> dict[str, Any]:
    """With no numbers, compares the newest version with the live or else the previous one."""
    versions = {str(version.number): version for version in model.versions.all()}
    if not numbers:
        newest, *older = list(versions) or [""]
        live = model.plan().live
        numbers = [max(older, key=lambda number: live.get(int(number), 0), default=""), newest]
    if len(numbers) != 2 or not versions.keys() >= set(numbers):
        raise Rejected(f"Name two versions of '{model}'. It has: {', '.join(versions) or 'none'}.")
    first, second = (versions[number] for number in numbers)
    seen = traffic.by_version(model.name)
    return {
        "sides": [
            {"version": each, "traffic": seen[each.number], "evaluation": _latest_evaluation(each)}
            for each in (first, second)
        ],
        "breaks": _breaks(first, second),
        "provenance": _provenance(first, second),
    }


def _said(version: Version) -> dict[str, Any]:
    pulled = {"source": f"{version.source} at {version.revision[:12]}"} if version.source else {}
    return pulled | version.provenance


def _provenance(first: Version, second: Version) -> list[Row]:
    before, after = (_said(v) for v in (first, second))
    order = ("source", "license", "notes", "metric", "tag")
    rows = []
    for name in sorted(before | after, key=lambda key: (order.index(key.split()[0]), key)):
        old, new = before.get(name), after.get(name)
        row = Row(name, old, new)
        if isinstance(old, float) and isinstance(new, float) and math.isfinite(new - old):
            row = row._replace(change=new - old)
        rows.append(row)
    return rows


def _latest_evaluation(version: Version) -> Evaluation | None:
    ended = Evaluation.objects.filter(job__version=version, stored_result__isnull=False)
    return ended.exclude(test_set="").defer("stored_differences").first()


def _breaks(old: Version, new: Version) -> list[str]:
    before, after = old.info, new.info
    return compatibility.breaks(before, after) if before and after else []
