"""Predicts how each entry of a config file would fare, without loading its models."""

from typing import NamedTuple

from registry.contract.kinds import GENERATION
from registry.ovms.scan import Entry, Scan


class Line(NamedTuple):
    verdict: str  # ok, warning or error
    name: str
    text: str


def report(scan: Scan) -> list[Line]:
    lines = [Line("error", "", problem) for problem in scan.problems]
    for name, entry in scan.entries.items():
        if problem := entry.problem or _member_problem(entry, scan):
            lines.append(Line("error", name, problem))
        elif entry.blueprint:
            nodes = ", ".join(node.name for node in entry.blueprint.definition.nodes)
            lines.append(Line("ok", name, f"a pipeline of {nodes}"))
        else:
            lines += [Line(verdict, name, text) for verdict, text in _versions(entry)]
        lines += [Line("warning", name, warning) for warning in entry.warnings]
    return lines


def _versions(entry: Entry) -> list[tuple[str, str]]:
    chosen = entry.chosen
    verdict = "warning" if chosen else "error"
    faults = [(verdict, each.fault) for each in entry.versions.values() if each.fault]
    if not chosen:
        return faults or [("warning", entry.no_version_text)]
    served = ", ".join(f"version {n} ({entry.versions[n].format})" for n in chosen)
    return [("ok", served), *faults]


def _member_problem(entry: Entry, scan: Scan) -> str:
    for name, number in sorted(entry.blueprint.definition.members) if entry.blueprint else ():
        if not (member := scan.entries.get(name)):
            return f"It calls '{name}', which is not in this file."
        if member.problem or (number and number not in member.versions):
            return f"It calls '{name}', which {'fails' if member.problem else f'lacks {number}'}."
        if member.blueprint or member.values["stateful"] or member.values.get("kind") == GENERATION:
            return f"It calls '{name}', but a node is never a pipeline, stateful or generating."
    return ""
