"""What a registry file holds. The fields' order is the order in which `export` writes them."""

from typing import Annotated, Any

import msgspec

from registry import policy
from registry.contract import releases
from registry.contract.gates import Gate
from registry.contract.provenance import Provenance
from registry.contract.releases import DEFAULT, Weights
from registry.pipelines.definition import Definition
from vinoteca.registry_file.format import settings as model_settings
from vinoteca.registry_file.format.typed import Keys

SOURCES = ("path", "url", "hub", "mlflow", "pipeline")
Number = Annotated[int, msgspec.Meta(ge=1, lt=10**18, description="Give a version's number.")]


class VersionEntry(msgspec.Struct, kw_only=True, omit_defaults=True):
    path: str = ""
    url: str = ""
    hub: str = ""
    mlflow: str = ""
    pipeline: Definition | None = None
    revision: str = ""
    file: str = ""
    weight_format: str = ""
    checksum: str = ""
    optimized_from: Number | None = None
    admitted: bool = False  # It has passed the gate, or was there before it.
    notes: str | None = None
    license: str | None = None
    tags: dict[str, str] = {}
    metrics: dict[str, float] = {}

    @property
    def source(self) -> str:
        """Which of `SOURCES` it has."""
        return next(key for key in SOURCES if getattr(self, key))

    @property
    def provenance(self) -> Provenance:
        """As the registry would store it. Raises `BadSetting`."""
        return Provenance(self.notes, self.tags, self.metrics, self.license)


class TestSetEntry(msgspec.Struct, kw_only=True):
    path: str


class ModelEntry(msgspec.Struct, kw_only=True, omit_defaults=True):
    settings: Annotated[dict[str, Any], Keys(model_settings.TYPES)] = {}
    gate: Gate | None = None
    aliases: dict[str, Number | dict[int, int]] = {}
    test_sets: dict[str, TestSetEntry] = {}
    versions: dict[int, VersionEntry] | None = None  # None leaves the versions to someone else.

    @property
    def values(self) -> dict[str, Any]:
        """Every setting, with the gate."""
        return model_settings.complete(self.settings) | {"gate": msgspec.to_builtins(self.gate)}

    @property
    def listed(self) -> dict[int, VersionEntry]:
        return self.versions or {}

    @property
    def is_pipeline(self) -> bool:
        return any(version.pipeline for version in self.listed.values())

    def weights(self, alias: str) -> Weights:
        """Raises `ValueError`."""
        given = self.aliases[alias]
        return releases.parse(given if isinstance(given, dict) else {given: 100})

    @property
    def live(self) -> Weights:
        """What the file makes live. It is empty if the file does not say."""
        if DEFAULT in self.aliases:
            return self.weights(DEFAULT)
        values = self.values
        optimized = {number for number, each in self.listed.items() if each.optimized_from}
        chosen = policy.choose(values[model_settings.POLICY], self.listed, optimized)
        return {max(chosen): 100} if chosen and not values["require_promotion"] else {}

    @property
    def needs(self) -> set[str]:
        """The names of its draft model and of the models that it calls."""
        definitions = (each.pipeline for each in self.listed.values() if each.pipeline)
        called = {name for definition in definitions for name, _ in definition.members}
        return (called | {self.values["draft_model"]}) - {""}


class RegistryFile(msgspec.Struct):
    models: dict[str, ModelEntry]
