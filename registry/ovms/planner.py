"""Decides what a config file's entry calls for, given what the server has now.

The registry and `vinoteca.Server` both follow these rules. Each describes a model as a `State`,
runs the checks that the `Plan` names, and asks again until no check is left.
"""

from collections.abc import Container, Mapping, Set
from typing import Any, NamedTuple

from registry import policy
from registry.ovms.repository import Listing
from registry.ovms.scan import Entry


class State(NamedTuple):
    """What a server has of one model. The keys and members are version numbers."""

    checked: Mapping[int, Listing | None]  # Each version's folder, as its latest check saw it.
    failed: Set[int]  # Versions that failed, and have no earlier files that passed.
    passed: Mapping[int, str]  # The folder of each version's last files that passed.
    serving: Set[int]
    pinned: Set[int]  # Versions that pipelines call by number.
    # The version policy and the path that chose the versions that are serving.
    policy: dict[str, Any]
    base_path: str


class Plan(NamedTuple):
    wait: bool  # A folder that is to be served is still being written, so change nothing yet.
    chosen: list[int]  # The policy's choice among the versions that have not failed.
    to_check: list[int]  # Newest first.
    # Why the serving versions must stay in place of `chosen`. Read it once no check is left.
    problem: str


def plan(entry: Entry, state: State, changing: Container[str] = ()) -> Plan:
    """`changing` are the folders that are being written to."""
    folders = entry.versions
    changed = {number for number in folders if state.checked.get(number) != folders[number]}
    copying = {number for number in changed if folders[number].place in changing}
    # A failed version gives way to the policy's next choice, until its files change.
    chosen = policy.choose(entry.policy, folders.keys() - (state.failed - changed))
    needed = {*chosen, *state.pinned}
    return Plan(
        wait=not copying.isdisjoint(needed | state.serving),
        chosen=chosen,
        to_check=sorted((changed - copying) & {*needed, *state.checked}, reverse=True),
        problem=_handover_problem(entry, state),
    )


def relevant_errors(entry: Entry, errors: Mapping[int, str], serving: Set[int]) -> list[str]:
    """The errors of checks that make a reload fail.

    An error does not count if its version would not serve anyway: the version is older than all
    serving versions, or its folder holds no model while another folder does.
    """
    oldest = min(serving, default=0)
    no_model = {number for number, each in entry.versions.items() if each.fault and entry.chosen}
    return [error for n, error in errors.items() if error and n >= oldest and n not in no_model]


def _handover_problem(entry: Entry, state: State) -> str:
    """A serving version is unloaded only for a successor that has passed its check."""
    if entry.blueprint or not state.serving:
        return ""
    successors = policy.choose(entry.policy, entry.versions.keys() & state.passed.keys())
    # A version that fails in a new folder still counts as passed, with its old folder's files.
    if successors and all(state.passed[n] == entry.versions[n].place for n in successors):
        return ""
    if policy.choose(entry.policy, entry.versions):
        return f"No successor in {entry.base_path} has passed, so what served goes on serving."
    if (state.policy, state.base_path) != (entry.policy, entry.base_path):
        return f"{entry.no_version_text} What served goes on serving."
    return ""  # The entry is unchanged and its folders were removed, which unloads the model.
