"""Mistakes that show only beside the registry. These are pure functions."""

from collections.abc import Mapping

from registry import policy
from registry.contract.releases import DEFAULT, MAX_ALIASES
from vinoteca.cli.client import Json
from vinoteca.registry_file.actual import Actual, admitted, definition_of
from vinoteca.registry_file.format.mistakes import Mistakes, quoted
from vinoteca.registry_file.format.reading import check_pipeline_settings
from vinoteca.registry_file.format.schema import ModelEntry, VersionEntry
from vinoteca.registry_file.format.settings import POLICY

NEW_NUMBER = "A version never changes, so give this one a new number."


def check(
    wanted: Mapping[str, ModelEntry], actual: Mapping[str, Actual], mistakes: Mistakes, prune: bool
) -> None:
    # The versions that each model will have.
    after = {
        name: {number for number, version in each.versions.items() if admitted(version)}
        for name, each in actual.items()
        if name in wanted or each.from_config_file or not prune
    }
    for name, model in wanted.items():
        replaced = prune and model.versions is not None
        after[name] = {*model.listed, *(() if replaced else after.get(name, ()))}
    for name, model in wanted.items():
        present = actual.get(name)
        _check_references(name, model, present, after, mistakes, prune)
        _check_members(name, wanted, actual, after, mistakes)
        if present:
            _check_aliases(name, model, present, mistakes)
        if present and present.is_pipeline and not model.listed:
            check_pipeline_settings(model, mistakes, ("models", name))
            is_kept = model.versions is None and not present.from_config_file
            if prune and is_kept and model.values["enabled"]:
                _check_kept_members(name, actual, after, mistakes)
        if present and present.from_config_file:
            _check_config_file(name, model, present, mistakes)
        elif present:
            _check_versions(name, model, present, mistakes)


def _check_references(
    name: str,
    model: ModelEntry,
    present: Actual | None,
    after: Mapping[str, set[int]],
    mistakes: Mistakes,
    prune: bool,
) -> None:
    place, values, stored = ("models", name), model.values, present.model if present else {}
    for alias in model.aliases:
        if missing := model.weights(alias).keys() - after[name]:
            text = f"'{alias}' names version {min(missing)}, and no such version is ready."
            mistakes.add((*place, "aliases", alias), text)
    # The registry keeps a policy whose versions are yet to come, but refuses to change to one.
    changed = present and values[POLICY] != stored[POLICY]
    if changed and after[name] and not policy.choose(values[POLICY], after[name]):
        mistakes.add((*place, "settings", POLICY), "This policy would leave nothing to serve.")
    draft = values["draft_model"]
    if draft and draft not in after and (prune or draft != stored.get("draft_model")):
        mistakes.add((*place, "settings", "draft_model"), f"There is no model {quoted(draft)}.")
    if model.gate and (needed := model.gate.test_set) not in model.test_sets:
        if not (kept := present and not prune and present.test_sets.get(needed)):
            mistakes.add((*place, "gate"), f"The gate needs '{needed}'. List it under test_sets.")
        elif model.gate.needs_labels and not kept["labelled"]:
            mistakes.add((*place, "gate"), f"'{needed}' has no labels. Give only min_agreement.")
    keeps_default = values["require_promotion"] and DEFAULT not in model.aliases
    if prune and present and keeps_default and (pruned := present.live.keys() - after[name]):
        text = f"Version {min(pruned)} is live. List it, or give the model a default alias."
        mistakes.add((*place, "versions"), text)


def _check_aliases(name: str, model: ModelEntry, present: Actual, mistakes: Mistakes) -> None:
    """Deletions come last, so the aliases that the file lacks count even with --prune."""
    place = ("models", name, "aliases")
    for other in present.aliases.keys() - model.aliases.keys():
        for alias in model.aliases:
            if other.lower() == alias.lower():
                text = f"'{alias}' could be mistaken for the registry's '{other}'."
                mistakes.add((*place, alias), text)
        if model.values["stateful"] and len(present.aliases[other]) > 1:
            text = f"A stateful model's alias takes one version. List '{other}' with one."
            mistakes.add(("models", name, "settings", "stateful"), text)
    if len({DEFAULT, *present.aliases, *model.aliases}) > MAX_ALIASES:
        text = f"With the registry's, these are over {MAX_ALIASES} aliases. Delete some first."
        mistakes.add(place, text)


def _check_kept_members(
    name: str, actual: Mapping[str, Actual], after: Mapping[str, set[int]], mistakes: Mistakes
) -> None:
    """The file leaves this pipeline's versions alone, so what the live ones call must stay."""
    for version in actual[name].live:
        definition = definition_of(actual[name].versions[version])
        for member, number in definition.members if definition else ():
            if member not in actual:  # The key may not see it, and then cannot delete it either.
                continue
            if member not in after or number in actual[member].versions.keys() - after[member]:
                called = f"version {number} of '{member}'" if number else f"'{member}'"
                mistakes.add(("models", name), f"It calls {called}, which the file does not keep.")


def _check_members(
    name: str,
    wanted: Mapping[str, ModelEntry],
    actual: Mapping[str, Actual],
    after: Mapping[str, set[int]],
    mistakes: Mistakes,
) -> None:
    for number, version in wanted[name].listed.items():
        for index, node in enumerate(version.pipeline.nodes if version.pipeline else ()):
            member = wanted.get(node.model_name) or actual.get(node.model_name)
            if not member or node.model_name not in after:
                fault = "is not in the file" + ("" if member else ", nor in the registry")
            elif member.is_pipeline:
                fault = "is a pipeline too"
            elif not after[node.model_name] or node.version not in {0, *after[node.model_name]}:
                fault = f"has no version {node.version}" if node.version else "has no version"
            else:
                continue
            place = ("models", name, "versions", number, "pipeline", "nodes", index, "model_name")
            mistakes.add(place, f"It calls {quoted(node.model_name)}, which {fault}.")


def _check_config_file(name: str, model: ModelEntry, present: Actual, mistakes: Mistakes) -> None:
    text, values = f"'{name}' belongs to the server's config file, which decides", model.values
    if model.versions is not None:
        mistakes.add(("models", name, "versions"), f"{text} its versions. Leave them out.")
    if model.gate:
        mistakes.add(("models", name, "gate"), f"{text} which versions serve. Leave the gate out.")
    for key in model.settings:
        if key in present.model["file_fields"] and values[key] != present.model[key]:
            mistakes.add(("models", name, "settings", key), f"{text} its {key}.")


def _check_versions(name: str, model: ModelEntry, present: Actual, mistakes: Mistakes) -> None:
    if model.listed and present.versions and model.is_pipeline != present.is_pipeline:
        kind = "a pipeline" if present.is_pipeline else "a model with files"
        mistakes.add(("models", name), f"'{name}' is {kind} in the registry. Choose another name.")
        return
    for number in model.listed.keys() & present.versions.keys():
        if difference := _difference(model.listed[number], present.versions[number]):
            text = f"The registry's version {number} of '{name}' {difference}. {NEW_NUMBER}"
            mistakes.add(("models", name, "versions", number), text)


def _difference(version: VersionEntry, present: Json) -> str:
    """Files are compared by checksum, once they have been read."""
    if version.pipeline:
        return "" if version.pipeline == definition_of(present) else "has another definition"
    if (original := present["optimized_from"]) != version.optimized_from:
        return f"is optimized from version {original}" if original else "is not an optimized one"
    asked = present["import_options"] or {}
    if version.hub:
        # Not by checksum, since a conversion gives other bytes on another machine.
        if version.hub.lower() != present["source"].lower():
            return f"is from {present['source'] or 'an upload'}"
        commit = len(version.revision) >= 7 and present["revision"].startswith(version.revision)
        if not commit and version.revision not in ("", asked.get("revision") or "main"):
            return f"is of the revision {present['revision']}"
        if asked and version.file != asked.get("file", ""):
            return f"was pulled with the file {quoted(asked.get('file', ''))}"
    used = asked.get("weight_format", "")
    if version.weight_format != used and (version.weight_format or (version.hub and asked)):
        return f"has the weight_format {quoted(used)}"
    return ""
