"""Reads a registry file, and finds the mistakes that show without asking a registry."""

import re
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

import inference.kinds  # noqa: F401  # The kinds decide what is a valid `kind`, and a whole model.
from registry.contract import gates, names, releases
from registry.errors import BadSetting
from registry.importers import hub_links
from registry.importers.checkpoints import WEIGHT_FORMATS
from registry.pipelines.definition import MAX_NODES, Definition
from registry.pipelines.wiring import wire
from vinoteca.registry_file.format import settings, tree, typed
from vinoteca.registry_file.format.mistakes import Mistakes, Place, quoted
from vinoteca.registry_file.format.schema import SOURCES, ModelEntry, RegistryFile, VersionEntry

_FILES = ("path", "url", "mlflow")
# The sources that each of these keys goes with.
_GOES_WITH = {
    "revision": ("hub",),
    "file": ("hub", "url"),
    "weight_format": ("hub", "path", "url"),
    "checksum": _FILES,
    "optimized_from": _FILES,
}


def read(path: Path) -> tuple[dict[str, ModelEntry], Mistakes]:
    """Raises `BadFile`. The `Mistakes` knows the file's lines, for later checks."""
    mistakes = Mistakes(path)
    content = typed.convert(tree.parse(path), RegistryFile, mistakes)
    mistakes.raise_any()
    for name, model in content.models.items():
        _check_model(name, model, mistakes)
    mistakes.raise_any()
    return content.models, mistakes


def _check_model(name: str, model: ModelEntry, mistakes: Mistakes) -> None:
    place = ("models", name)
    with mistakes.at(*place):
        names.check_name(name)
    values = model.values
    try:
        settings.check(values)
    except BadSetting as error:
        mistakes.add((*place, "settings", error.field), f"{error.field}: {error}")
    if values["draft_model"] == name:
        text = "A model cannot be its own draft. Name a smaller one."
        mistakes.add((*place, "settings", "draft_model"), text)
    with mistakes.at(*place, "gate"):
        if gates.parse(values["gate"]) and values["stateful"]:
            raise ValueError("A stateful model's answers cannot be evaluated one by one.")
    for test_set in model.test_sets:
        if not re.fullmatch(r"[\w.-]{1,100}", test_set):
            text = "Name a test set with up to 100 letters, digits, '_', '.' and '-'."
            mistakes.add((*place, "test_sets", test_set), text)
    _check_aliases(model, mistakes, (*place, "aliases"))
    for number, version in model.listed.items():
        _check_version(name, version, mistakes, (*place, "versions", number))
        if model.is_pipeline and not version.pipeline:
            text = "A model's versions are all pipelines, or none is."
            mistakes.add((*place, "versions", number), text)
    if model.is_pipeline:
        check_pipeline_settings(model, mistakes, place)


def check_pipeline_settings(model: ModelEntry, mistakes: Mistakes, place: Place) -> None:
    for key, value in model.values.items():
        if key not in settings.FOR_PIPELINES and value != settings.DEFAULTS.get(key):
            text = f"A pipeline takes no {key}. Set it on the models that it calls."
            mistakes.add((*place, key) if key == "gate" else (*place, "settings", key), text)


def _check_aliases(model: ModelEntry, mistakes: Mistakes, place: Place) -> None:
    seen = {releases.DEFAULT: releases.DEFAULT}
    for alias in model.aliases:
        with mistakes.at(*place, alias):
            releases.check_name(alias)
            if (similar := seen.setdefault(alias.lower(), alias)) != alias:
                raise ValueError(f"'{alias}' could be mistaken for '{similar}'.")
            if len(seen) > releases.MAX_ALIASES:
                raise ValueError(f"A model has at most {releases.MAX_ALIASES} aliases.")
            weights = model.weights(alias)
            if model.versions is not None and (missing := weights.keys() - model.versions.keys()):
                raise ValueError(f"'{alias}' names version {min(missing)}, which is not listed.")
            if len(weights) > 1 and model.settings.get("stateful"):
                raise ValueError("A stateful model's alias takes one version.")


def _check_version(name: str, version: VersionEntry, mistakes: Mistakes, place: Place) -> None:
    if sum(bool(getattr(version, key)) for key in SOURCES) != 1:
        mistakes.add(place, f"Give a version exactly one of {', '.join(SOURCES)}.")
        return
    for key, sources in _GOES_WITH.items():
        if getattr(version, key) and version.source not in sources:
            text = f"{key} goes with {' or '.join(sources)}, not with {version.source}."
            pin = " A commit as its revision pins it." if version.hub and key == "checksum" else ""
            mistakes.add((*place, key), text + pin)
    version.checksum = version.checksum.strip().lower().removeprefix("sha256:")
    if not re.fullmatch("([0-9a-f]{64})?", version.checksum):
        mistakes.add((*place, "checksum"), "A checksum is a SHA-256, of 64 hexadecimal digits.")
    version.weight_format = version.weight_format.lower()
    if version.weight_format not in ("", *WEIGHT_FORMATS):
        mistakes.add((*place, "weight_format"), f"Give one of {', '.join(WEIGHT_FORMATS)}.")
    try:
        version.provenance  # noqa: B018
    except BadSetting as error:
        mistakes.add((*place, error.field), f"{error.field}: {error}")
    with mistakes.at(*place, version.source):
        if version.hub:
            address = hub_links.parse(version.hub, revision=version.revision, file=version.file)
            version.hub, version.revision, version.file = address
        elif version.url:
            _check_url(version)
        elif version.pipeline:
            version.pipeline = _checked_pipeline(name, version.pipeline)


def _check_url(version: VersionEntry) -> None:
    parts = urlsplit(version.url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("A url starts with https:// or http://.")
    if parts.username or parts.password:
        raise ValueError("Keep passwords out of this file. Put the login in ~/.netrc instead.")
    if not version.checksum:
        raise ValueError("A url needs a checksum beside it, such as `sha256sum FILE` prints.")


def _checked_pipeline(name: str, definition: Definition) -> Definition:
    if definition.name not in ("", name):
        raise ValueError(f"It is named {quoted(definition.name)}. Leave its name out.")
    if len(definition.nodes) > MAX_NODES:
        raise ValueError(f"A pipeline has at most {MAX_NODES:,} nodes.")
    if any(node.type == "custom" for node in definition.nodes):
        raise ValueError(
            "A custom node runs code on the server, so only a config file may have one."
        )
    wire(definition := msgspec.convert(msgspec.to_builtins(definition), Definition))
    return msgspec.structs.replace(definition, name="")
