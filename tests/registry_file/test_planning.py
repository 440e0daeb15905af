from pathlib import Path

import msgspec
import pytest

from registry.contract.releases import MAX_ALIASES
from tests.ovms.files import node, pipeline
from vinoteca.registry_file import conflicts
from vinoteca.registry_file.actual import Actual
from vinoteca.registry_file.exported_files import safe_name
from vinoteca.registry_file.format import settings
from vinoteca.registry_file.format.mistakes import Mistakes
from vinoteca.registry_file.format.schema import ModelEntry
from vinoteca.registry_file.planning import plan

GATE = {"test_set": "g", "min_accuracy": 0.9}
CALLS_Z = pipeline(node("a", "z", x="request.x"), y="a.y", name="")
READY = {"state": "ready", "status": "serving", "admission": "", "kind": "tensor", "error": ""}
READY |= {"pipeline": None, "optimized_from": None, "import_options": None, "source": ""}
READY |= {"notes": "", "license": "", "tags": {}, "metrics": {}}


def wanted(*numbers, each=None, **fields):
    versions = {number: {"path": "p", **(each or {})} for number in numbers}
    return msgspec.convert({"versions": versions, **fields}, ModelEntry)


def actual(*numbers, each=None, **fields):
    live = fields.get("aliases", {}).get("default", {str(max(numbers)): 100})
    model = settings.DEFAULTS | {"gate": None, "aliases": {}, "live": live, "file_fields": []}
    return Actual(model | fields, {number: READY | (each or {}) for number in numbers})


def steps(model, present=None, prune=False):
    found = plan({"m": model}, {"m": present} if present else {}, {("m", "g"): "x"}, prune=prune)
    return [
        f"{it.action} {it.name or ' '.join(f'{k}={v}'[:23] for k, v in it.after.items())}".strip()
        for it in found.changes
    ]


def test_a_new_model_takes_no_traffic_until_its_aliases_are_set():
    assert steps(wanted(1, 5, aliases={"default": 1})) == [
        *("create require_promotion=True", "create 1", "create 5", "create default"),
        "update require_promotion=False",
    ]
    assert steps(wanted(3)) == ["create", "create 3"]


def test_what_is_live_stays_live_while_versions_are_added():
    model = wanted(1, 2, 3, aliases={"default": 2})
    assert steps(model, actual(1)) == ["create default", "create 2", "create 3", "update default"]


def test_without_a_default_the_version_that_is_to_be_live_goes_first():
    assert steps(wanted(1, 2, 3), actual(1)) == ["create 3", "create 2"]
    only = {"model_version_policy": {"specific": {"versions": [2]}}}
    first, policy, last = steps(wanted(1, 2, 3, settings=only), actual(1))
    assert (first, last) == ("create 2", "create 3") and "policy" in policy


def test_only_admitted_versions_go_in_before_a_new_gate():
    model = wanted(1, 2, gate=GATE, test_sets={"g": {"path": "g.csv"}})
    model.listed[1].admitted = True
    assert [step[:11] for step in steps(model)[1:5]] == [
        *("create g", "create 1", "update gate", "create 2")
    ]
    assert steps(model, actual(1))[1].startswith("update gate")


def test_a_disabled_model_is_enabled_last():
    present = actual(1, enabled=False, nireq=2)
    assert steps(wanted(1, 2), present) == ["update nireq=0", "create 2", "update enabled=True"]


def test_drafts_and_members_come_first_and_go_last():
    models = {"a": wanted(versions={1: {"pipeline": CALLS_Z}}), "z": wanted(1)}
    models["b"] = wanted(1, settings={"draft_model": "z"})
    assert list(dict.fromkeys(it.model for it in plan(models, {}, {}).changes)) == ["z", "a", "b"]
    present = {"z": actual(1), "a": actual(1, each={"pipeline": CALLS_Z})}
    present["filed"] = actual(1, file_fields=["enabled"])
    assert [it.model for it in plan({}, present, {}, prune=True).changes] == ["a", "z"]


def test_nothing_is_deleted_without_prune_and_the_live_version_goes_last():
    aliases = {"default": {"2": 100}, "old": {"3": 100}}
    present = actual(1, 2, 3, aliases=aliases, each={"tags": {"a": "b"}})
    found = plan({"m": wanted(1)}, {"m": present}, {})
    assert not found.changes and "answers with v2, not v1" in found.warnings[0]
    assert steps(wanted(1), present, prune=True) == [
        *("delete old", "delete 3", "delete default", "delete 2", "delete 1")  # The last is a tag.
    ]
    assert steps(wanted(versions=None), actual(1, 2), prune=True) == []


def test_a_new_policy_does_not_choose_a_version_that_is_about_to_be_pruned():
    only = {"specific": {"versions": [1]}}
    present = actual(1, 5, model_version_policy=only, live={"1": 100})
    pin, policy, *deletions = steps(wanted(1), present, prune=True)
    assert (pin, deletions) == ("create default", ["delete 5", "delete default"])
    assert steps(wanted(1), present) == [policy]


def test_a_version_that_is_held_or_has_older_settings_is_drift():
    assert steps(wanted(1), actual(1, each={"admission": "held"})) == ["check 1"]
    assert steps(wanted(1), actual(1, each={"error": "No such layout."})) == ["check 1"]


PULLED = {"source": "a/b", "revision": "abcdef12" * 5, "checksum": "differs by machine"}
PULLED["import_options"] = {"revision": "v2", "file": "", "weight_format": "int4"}


PIPELINE = actual(1, each={"pipeline": CALLS_Z})
SPLIT = actual(1, 2, aliases={"ab": {"1": 50, "2": 50}})


def pull(**fields):
    return wanted(versions={1: {"hub": "a/b", "weight_format": "int4", **fields}})


@pytest.mark.parametrize(
    ("model", "present", "words"),
    [
        (pull(revision="abcdef1"), actual(1, each=PULLED), None),
        (pull(revision="v2"), actual(1, each=PULLED), None),
        (pull(revision="v3"), actual(1, each=PULLED), "is of the revision"),
        (pull(weight_format="int8"), actual(1, each=PULLED), "weight_format 'int4'"),
        (pull(), actual(1), "is from an upload"),
        (wanted(1), actual(1, each={"optimized_from": 7}), "is optimized"),
        (wanted(1), actual(1, file_fields=["enabled"]), "config file"),
        (wanted(versions=None, aliases={"a": 1}), actual(1, file_fields=["enabled"]), None),
        (wanted(versions=None, aliases={"a": 2}), actual(1), "no such version"),
        (wanted(1, gate=GATE), None, "List it under test_sets"),
        (wanted(1, settings={"draft_model": "z"}), None, "no model 'z'"),
        (wanted(versions={1: {"pipeline": CALLS_Z}}), None, "It calls 'z'"),
        (wanted(versions=None, settings={"nireq": 2}), PIPELINE, "A pipeline takes no nireq"),
        (wanted(versions=None, settings={"keep_previous": True}), PIPELINE, None),
        (wanted(1, 2, settings={"stateful": True}), SPLIT, "List 'ab' with one"),
        (wanted(1, 2, settings={"stateful": True}, aliases={"ab": 1}), SPLIT, None),
        (wanted(1, 2, aliases={"AB": 1}), SPLIT, "mistaken for the registry's 'ab'"),
        (wanted(1, 2, aliases={f"a{n}": 1 for n in range(MAX_ALIASES - 1)}), SPLIT, "Delete some"),
    ],
)
def test_a_conflict_with_the_registry_is_a_mistake(model, present, words):
    mistakes = Mistakes(Path("registry.yaml"))
    conflicts.check({"m": model}, {"m": present} if present else {}, mistakes, prune=False)
    assert [words in text for _, text in mistakes.found] == ([True] if words else [])


def test_pruning_what_a_kept_pipeline_calls_is_a_mistake():
    present, kept = {"m": PIPELINE, "z": actual(1)}, wanted(versions=None)
    conflicts.check({"m": kept, "z": kept}, present, mistakes := Mistakes(Path("r")), prune=True)
    disabled = wanted(versions=None, settings={"enabled": False})
    conflicts.check({"m": disabled}, present, mistakes, prune=True)
    conflicts.check({"m": kept}, {"m": PIPELINE}, mistakes, prune=True)  # The key cannot see 'z'.
    assert not mistakes.found
    conflicts.check({"m": kept}, present, mistakes, prune=True)
    assert mistakes.found == [(1, "It calls 'z', which the file does not keep.")]


def test_exported_names_are_plain_and_distinct():
    names = ["..", ".", ".git", "a/b", "Golden", "golden", "é" * 200, "end."]
    files = [safe_name(name, names) for name in names]
    assert len({each.lower() for each in files}) == len(names) and "a@b" in files
    assert all(len(it.encode()) < 200 and "/" not in it and "." not in it for it in files)
