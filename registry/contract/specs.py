"""The frozen descriptions that pass between the registry and the engine."""

from collections.abc import Container
from typing import Any, Literal

import msgspec

from registry.contract.classifier_metadata import ClassifierMetadata
from registry.contract.kinds import TENSOR
from registry.contract.releases import DEFAULT, Weights
from registry.contract.scopes import INFER, PUBLISH
from registry.contract.serving import Settings
from registry.contract.shapes import Shape, format_shape
from registry.pipelines.definition import Blueprint, Fallback

CACHE_FOLDER = "vinoteca-cache"  # Under the folder that `--cache_dir` names.


class TensorSpec(msgspec.Struct, frozen=True):
    name: str
    datatype: str
    shape: Shape | None  # None where even the rank is unknown.
    layout: str = ""  # As clients send it, such as NHWC, if the model or its settings say.

    @property
    def shape_text(self) -> str:
        return format_shape(self.shape)


class Signature(msgspec.Struct, frozen=True):
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    model_info: dict[str, Any] = {}
    # Other names that a client may use, each with the name above that it stands for.
    input_aliases: dict[str, str] = {}
    output_aliases: dict[str, str] = {}
    # Inputs that the file declares as empty, and the graph does without. Clients may send them.
    optional_inputs: tuple[TensorSpec, ...] = ()

    def input(self, name: str) -> TensorSpec | None:
        """By any of its names."""
        name = self.input_aliases.get(name, name)
        return next((s for s in self.inputs + self.optional_inputs if s.name == name), None)

    def output(self, name: str) -> TensorSpec | None:
        """By any of its names."""
        name = self.output_aliases.get(name, name)
        return next((spec for spec in self.outputs if spec.name == name), None)

    @property
    def takes_strings(self) -> bool:
        return any(spec.datatype == "BYTES" for spec in self.inputs)


class GenerationMetadata(msgspec.Struct, frozen=True, kw_only=True):
    """What a language model's files say, with the model's settings applied."""

    context_length: int
    stop_token_ids: tuple[int, ...]
    vocabulary_size: int = 0
    defaults: dict[str, float] = {}  # Sampling parameters, under the names that requests use.
    special_tokens: dict[str, str] = {}  # For the template: bos_token, eos_token and so on.
    chat_template: str = ""
    tool_template: str = ""  # Empty if the model has no template that shows tools in `tool_format`.
    template_variables: tuple[str, ...] = ()
    tool_format: str = "hermes3"
    thinks: bool = False
    prompt_length: int = 0  # Where the device takes less than the context.
    unbatched: str = ""  # Why it runs without continuous batching, if it does, as a clause.

    @property
    def one_at_a_time(self) -> bool:
        """Older checks on an NPU stored only the prompt's length."""
        return bool(self.unbatched or self.prompt_length)


class EncoderMetadata(msgspec.Struct, frozen=True, kw_only=True):
    """How an embedding or rerank model turns text into numbers."""

    context_length: int
    output: str
    pooling: str = ""  # Empty if the output has one row for each text already.
    normalize: bool = False
    lower_case: bool = False
    dense_layers: tuple[str, ...] = ()  # Folders of layers that follow the pooling.
    dimensions: int = 0


class Compiled(msgspec.Struct, frozen=True):
    """A compile cache entry that a worker has put in the bucket."""

    entry: str
    files: tuple[str, ...]
    checksum: str


class ModelInfo(msgspec.Struct, frozen=True, kw_only=True):
    """What a check learned about a version. Stored as JSON, so new fields need defaults."""

    signature: Signature
    warmup_shapes: tuple[tuple[int, ...], ...] | None = None  # Input shapes that are known to run.
    batchable: bool = False
    quick: bool = False  # A full batch takes microseconds, whatever its values.
    # For each input, the outputs that are undefined if that input is empty and they are not.
    stale_when_empty: tuple[tuple[int, ...], ...] = ()
    warning: str = ""
    kind: str = TENSOR
    generation: GenerationMetadata | None = None
    encoder: EncoderMetadata | None = None
    classifier: ClassifierMetadata | None = None  # A tensor model's, if it has labels.
    pipeline: Blueprint | None = None
    labels: tuple[str, ...] = ()  # Those of a tensor model that is no classifier.
    output_labels: dict[str, tuple[str, ...]] = {}  # From Triton's config.pbtxt, by output.
    memory: int = 0  # The bytes that a loaded, warmed copy took.
    compiled: Compiled | None = None
    # For a kind's own use, so that a new kind needs no field: see `msgspec.to_builtins`.
    metadata: dict[str, Any] = {}

    @property
    def fallbacks(self) -> tuple[Fallback, ...]:
        return self.pipeline.fallbacks if self.pipeline else ()

    @property
    def context_length(self) -> int | None:
        metadata = self.generation or self.encoder
        return metadata.context_length if metadata else None

    @property
    def example_shapes(self) -> tuple[tuple[int, ...], ...]:
        """For each input, a shape that is known to run, or else the least that it allows."""
        least = (tuple(size.nearest(1) for size in s.shape or ()) for s in self.signature.inputs)
        return self.warmup_shapes or tuple(least)

    def max_rows(self, settings: Settings) -> int:
        """The most rows to join into one batch."""
        if not (settings.dynamic_batching and self.batchable):
            return 1
        inputs = self.signature.inputs
        return min(spec.shape[0].nearest(settings.max_batch_size) for spec in inputs if spec.shape)


class PendingImport(msgspec.Struct, frozen=True, kw_only=True):
    """What a version still needs before it can be checked. Stored as JSON."""

    paths: list[str] = []  # To fetch from the version's source.
    convert: bool = False
    weight_format: str = ""


class Source(msgspec.Struct, frozen=True, kw_only=True):
    """A version's entry, and how to compile it. Its kind may name other graphs beside it."""

    path: str
    settings: Settings
    cache_dir: str  # This version's own folder in the compile cache.
    root: str = ""  # The version's folder, where that is above the file's own.
    cache_limit: int = 0  # For the whole cache, in bytes. 0 is none.
    files: tuple[str, ...] = ()
    checksum: str = ""
    # The folder or URL of a version that belongs to a config file. Its owner may overwrite the
    # files at any moment, and nothing may be written beside them.
    place: str = ""
    extension: str = ""  # A library of further operations.
    keep_cache: bool = False  # A check takes what an earlier start compiled, and clears nothing.
    labels: dict[str, tuple[str, ...]] = {}  # For a check: by output, from beside the version.


class Spec(msgspec.Struct, frozen=True, kw_only=True):
    """One thing to load. A replica reloads when any field differs from what it has."""

    name: str
    version: int
    source: Source
    info: ModelInfo
    job: int  # The check that passed it, so that a Reload makes a new spec.
    created: int = 0  # When the version was added, in Unix time.
    version_id: int = 0  # Unlike a name and number, never used again after a deletion.


class Absence(msgspec.Struct, frozen=True):
    """Why a version that exists is not to be loaded."""

    reason: str
    pending: bool = False
    failed: bool = False
    pipeline: bool = False


class Route(msgspec.Struct, frozen=True):
    specs: dict[int, Spec]
    absent: dict[int, Absence] = {}
    # Versions about to get new settings. They should not take over traffic with their old ones.
    held: frozenset[int] = frozenset()
    enabled: bool = True
    on_demand: bool = False
    idle_seconds: float = 0.0  # After which an on-demand version is unloaded. 0 is never.
    unload_first: bool = False
    aliases: dict[str, Weights] = {}
    aside: frozenset[int] = frozenset()  # Versions that answer only to their number or an alias.
    problem: str = ""  # What is wrong with its entry in the config file.

    @property
    def default(self) -> Weights:
        """What is to answer the requests that name no version."""
        highest = max(self.specs.keys() - self.aside, default=0)
        return self.aliases.get(DEFAULT) or ({highest: 1} if highest else {})

    def rank(self, version: int) -> int:
        """0 if it answers by default, 1 if it does for another alias, and otherwise 2."""
        if version in self.default:
            return 0
        return 1 if any(version in weights for weights in self.aliases.values()) else 2

    def weights(self, alias: str) -> Weights:
        return self.default if alias == DEFAULT else self.aliases[alias]

    def stand_in(self, loaded: Container[int]) -> int | None:
        """What may answer them while that cannot. Nothing stands in for a promoted version."""
        eligible = () if DEFAULT in self.aliases else self.specs.keys() - self.aside
        return max((number for number in eligible if number in loaded), default=None)


class Grant(msgspec.Struct, frozen=True, kw_only=True):
    """What a key or a token allows."""

    scopes: frozenset[str]
    key_id: int = 0  # 0 for a token.
    models: frozenset[str] = frozenset()  # Empty for all.
    expires: float = 0.0  # In Unix time; 0 is never.
    requests_per_minute: int = 0

    def covers(self, model: str) -> bool:
        return not self.models or model in self.models


FILE_KEY = Grant(scopes=frozenset({INFER, PUBLISH}))  # OVMS's one key, which is not stored.


class Monitoring(msgspec.Struct, frozen=True):
    enable: bool = True
    metrics_list: tuple[str, ...] | None = None  # Which of OVMS's metrics to show. None is all.


class Snapshot(msgspec.Struct, frozen=True):
    """All that a replica needs to answer requests."""

    revision: int = -1
    routes: dict[str, Route] = {}
    keys: dict[str, Grant] = {}  # By each key's digest.
    signing_key: str = ""  # For tokens.
    monitoring: Monitoring = Monitoring()
    checking: bool = False  # The config file's models have not all been checked yet.
    revoked: frozenset[str] = frozenset()  # The digests of keys that have been revoked.


class ServableReport(msgspec.Struct, frozen=True):
    """What a replica has really done with a spec."""

    version_id: int
    job: int
    # With `crowded`, it would load if the copy that it replaces were unloaded first.
    state: Literal["serving", "standby", "failed", "crowded"]
    error: str = ""
    device: str = ""  # Where it really runs.
    memory: int = 0
    load_seconds: float = 0.0
    from_cache: bool = False
