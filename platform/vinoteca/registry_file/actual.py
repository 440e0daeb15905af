"""What the registry holds now, as its API reports it."""

from collections.abc import Collection
from dataclasses import dataclass, field

import msgspec

from registry.contract import releases
from registry.contract.releases import Weights
from registry.pipelines.definition import Definition
from vinoteca.cli.client import Client, Json, model_route


@dataclass
class Actual:
    model: Json
    versions: dict[int, Json] = field(default_factory=dict)
    test_sets: dict[str, Json] = field(default_factory=dict)

    @property
    def aliases(self) -> dict[str, Weights]:
        return {name: releases.read(to) for name, to in sorted(self.model["aliases"].items())}

    @property
    def live(self) -> Weights:
        return releases.read(self.model["live"])

    @property
    def from_config_file(self) -> bool:
        return bool(self.model["file_fields"])

    @property
    def is_pipeline(self) -> bool:
        return any(each["pipeline"] for each in self.versions.values())

    @property
    def needs(self) -> set[str]:
        """The names of its draft model and of the models that it calls."""
        defined = filter(None, map(definition_of, self.versions.values()))
        called = {name for definition in defined for name, _ in definition.members}
        return (called | {self.model["draft_model"]}) - {""}


def definition_of(version: Json) -> Definition | None:
    stored = version["pipeline"]
    return msgspec.convert(stored | {"name": ""}, Definition) if stored else None


def admitted(version: Json) -> bool:
    """Whether an alias may name it. A pipeline that no longer fits its models has no kind."""
    return bool(version["state"] == "ready" and not version["admission"] and version["kind"])


def read(client: Client, listed: Collection[str] | None = None) -> dict[str, Actual]:
    """A test set's checksum takes a pass over it, so only `listed` models get theirs, if given."""
    found = {model["name"]: Actual(model) for model in client.all("models/")}
    for version in sorted(client.all("versions/"), key=lambda each: each["version"]):
        if version["model"] in found and version["state"] != "removed":
            found[version["model"]].versions[version["version"]] = version
    for test_set in client.all("test-sets/"):
        if listed is None or test_set["model"] in listed:
            test_set = client.get(f"test-sets/{test_set['id']}/")
        if test_set["model"] in found:
            found[test_set["model"]].test_sets[test_set["name"]] = test_set
    for name in set(listed or ()) - found.keys():
        client.find(model_route(name))  # Raises if the key is limited to other models.
    return found
