"""Reads a config file, and lists the files of each entry. A bad entry does not fail the others."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from registry import policy
from registry.contract import json_files
from registry.contract.names import check_name
from registry.contract.specs import Monitoring
from registry.errors import Rejected
from registry.ovms import metrics, remote, repository
from registry.ovms.graph.reading import read_graph
from registry.ovms.paths import resolve
from registry.ovms.repository import Listing
from registry.ovms.schema import Config, ModelConfig, Subconfig
from registry.ovms.values import lowered, values_of
from registry.pipelines.definition import Blueprint, Definition, Library
from registry.pipelines.libraries import declared_signature, target_of
from registry.pipelines.wiring import wire


class Origin(msgspec.Struct, frozen=True, kw_only=True):
    """A config file, or the one entry that flags describe."""

    path: str = ""  # Absolute. Links stay unresolved, since a ConfigMap update redirects them.
    entry: ModelConfig | None = None
    overrides: dict[str, Any] = {}  # The entry's settings that a config file has no key for.
    bare: bool = False  # The entry's path is the model's own folder, with no versions in it.
    monitoring: Monitoring = Monitoring()

    @classmethod
    def of_one(cls, keys: dict[str, Any], overrides: dict[str, Any]) -> "Origin":
        entry = json_files.convert(keys, ModelConfig, "The model's configuration")
        base = resolve(entry.base_path, Path.cwd())
        return cls(
            entry=msgspec.structs.replace(entry, base_path=base),
            overrides=overrides,
            bare=repository.is_bare(base),
        )

    def __bool__(self) -> bool:
        return bool(self.path or self.entry)

    def __str__(self) -> str:
        return self.path or "the command line"


class Unreadable(Rejected):
    """The file cannot be read at all. A file that does not parse raises plain `Rejected`."""


@dataclass(frozen=True, kw_only=True)
class Entry:
    base_path: str = ""
    values: dict[str, Any] = field(default_factory=dict)
    versions: dict[int, Listing] = field(default_factory=dict)
    blueprint: Blueprint | None = None
    parent: str = ""  # The entry whose subconfig lists this one.
    problem: str = ""  # If set, only `base_path` and `parent` are filled in.
    warnings: tuple[str, ...] = ()

    @property
    def policy(self) -> dict[str, Any]:
        return self.values.get("model_version_policy") or policy.default_policy()

    @property
    def chosen(self) -> list[int]:
        """The versions that would serve, if each folder that holds a model passed its check."""
        usable = [number for number, listing in self.versions.items() if not listing.fault]
        return policy.choose(self.policy, usable)

    @property
    def no_version_text(self) -> str:
        return f"{self.base_path} has no version that its policy serves."


@dataclass(frozen=True)
class Scan:
    entries: dict[str, Entry]
    problems: list[str]  # The problems that belong to no single entry.
    monitoring: Monitoring

    def keeps(self, name: str, parent: str) -> bool:
        """Whether a model stays. A failing parent keeps its models, as its subconfig may be
        unread."""
        return name in self.entries or bool(self.entries.get(parent, Entry()).problem)

    def pinned(self, name: str) -> set[int]:
        """The model's versions that a pipeline names."""
        blueprints = (each.blueprint for each in self.entries.values() if each.blueprint)
        members = (member for each in blueprints for member in each.definition.members)
        return {number for member, number in members if member == name and number}


def scan(origin: Origin) -> Scan:
    """Raises `Rejected` if the file as a whole is at fault."""
    home = Path(origin.path).parent
    config = _read(Path(origin.path), Config) if origin.path else Config([])
    models = [item.config for item in config.model_config_list]
    models += [origin.entry] if origin.entry else []
    for graph in config.mediapipe_config_list:
        fields = {"graph_path": "graph.pbtxt"} | msgspec.to_builtins(graph)
        models.append(ModelConfig(**fields))
    listed, nested = [], []
    for model in models:
        try:
            inner, place = _subconfig(model, home)
        except Rejected as error:
            listed.append((model.name, Entry(base_path=_base(model, home), problem=str(error))))
        else:
            listed.append((model.name, _model_entry(model, home, origin)))
            nested += [(m.name, _model_entry(m, place, origin, model.name)) for m in inner]
    libraries = config.custom_node_library_config_list
    for each in config.pipeline_config_list:
        nested.append((each.name, _entry_or_problem(partial(_pipeline, each, libraries, home))))
    monitoring, problems = _monitoring(config, origin)
    entries: dict[str, Entry] = {}
    for name, entry in listed + nested:
        try:
            check_name(name)
            if name in entries:
                raise Rejected(f"The name '{name}' is used twice. The first entry is served.")
        except Rejected as error:
            problems.append(str(error))
        else:
            entries[name] = entry
    return Scan(entries, problems, monitoring)


def _read(path: Path, kind: Any) -> Any:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise Unreadable(f"Cannot read {path}: {error.strerror}.") from None
    return json_files.convert(json_files.parse(content, str(path)), kind, str(path))


def _entry_or_problem(read: Callable[[], Entry]) -> Entry:
    try:
        return read()
    except Rejected as error:
        problem = str(error)
    except OSError as error:
        problem = f"Cannot read {error.filename}: {error.strerror}."
    # The message may quote a damaged file. A text that cannot be stored would fail every entry.
    return Entry(problem=re.sub("[\0\ud800-\udfff]", "?", problem))


def _base(config: ModelConfig, home: Path) -> str:
    return resolve(config.base_path or config.name, home)


def _model_entry(config: ModelConfig, home: Path, origin: Origin, parent: str = "") -> Entry:
    base = _base(config, home)
    entry = _entry_or_problem(partial(_model, config, base, origin))
    return replace(entry, base_path=base, parent=parent)


def _model(config: ModelConfig, base: str, origin: Origin) -> Entry:
    if config.custom_loader_options:
        raise Rejected(
            "Custom loaders are not run. Have an init container or a script put the plain model "
            "files under base_path, and remove custom_loader_options."
        )
    config, limited = lowered(config)
    folder = Path(base).parent if os.path.isfile(base) else Path(base)  # noqa: PTH113 (never raises)
    overrides = _with_draft_folder(origin.overrides, folder)
    graph_file = Path(resolve(config.graph_path or "graph.pbtxt", Path(base)))
    if not remote.is_url(base) and (config.graph_path or graph_file.is_file()):
        try:
            graph = read_graph(graph_file.read_text("utf-8-sig"))
        except UnicodeError:
            raise Rejected(f"{graph_file} is not UTF-8 text. Save it as such.") from None
        versions = {1: repository.list_one(resolve(graph.models_path, graph_file.parent))}
        settings = _with_draft_folder(graph.settings | origin.overrides, graph_file.parent)
        values, warnings = values_of(config, settings), graph.warnings
    elif origin.bare:
        values, versions = values_of(config, overrides), {1: repository.list_one(base)}
        warnings = []
    else:
        values = values_of(config, overrides)
        versions, warnings = repository.list_versions(base)
    return Entry(values=values, versions=versions, warnings=(*limited, *warnings))


def _with_draft_folder(settings: dict[str, Any], home: Path) -> dict[str, Any]:
    """A graph or a flag gives its draft as a path, which must not be taken for a model's name."""
    if not (path := settings.get("draft_model")):
        return settings
    return settings | {"draft_model": str(Path(resolve(path, home)).absolute())}


def _pipeline(definition: Definition, offered: list[Library], home: Path) -> Entry:
    """Joins the pipeline with the custom node libraries that it names."""
    wire(definition)
    libraries, times = {}, []
    for name in sorted({node.library_name for node in definition.nodes if node.library_name}):
        found = [library for library in offered if library.name == name]
        if len(found) != 1:
            raise Rejected(
                f"custom_node_library_config_list has {len(found) or 'no'} libraries named "
                f"'{name}'."
            )
        declared_signature(library := found[0])
        file, attribute = target_of(library)
        if file.endswith(".py"):
            file = resolve(file, home)
            times.append(Path(file).stat().st_mtime_ns)
        libraries[name] = msgspec.structs.replace(library, base_path=f"{file}:{attribute}")
    return Entry(blueprint=Blueprint(definition, libraries, " ".join(map(str, times))))


def _subconfig(model: ModelConfig, home: Path) -> tuple[list[ModelConfig], Path]:
    """A graph's subconfig may list further models, which are served like any others."""
    base = _base(model, home)
    path = Path(resolve(model.subconfig or "subconfig.json", Path(base)))
    if remote.is_url(base) or not os.path.isfile(path):  # noqa: PTH113 (it never raises)
        return [], home
    return [item.config for item in _read(path, Subconfig).model_config_list], path.parent


def _monitoring(config: Config, origin: Origin) -> tuple[Monitoring, list[str]]:
    chosen = origin.monitoring
    if stated := config.monitoring.metrics:
        listed = None if stated.metrics_list is None else tuple(stated.metrics_list)
        chosen = Monitoring(stated.enable, listed)
    unknown = [name for name in chosen.metrics_list or () if name not in metrics.NAMES]
    return chosen, [f"metrics_list names '{name}', which is no metric." for name in unknown]
