"""The frozen descriptions that pass between the registry and the engine."""

from collections.abc import Container
from typing import Any, Literal
from uuid import UUID

import msgspec

from registry.contract import kinds
from registry.contract.classifier_metadata import ClassifierMetadata
from registry.contract.kinds import TENSOR
from registry.contract.releases import DEFAULT, Weights
from registry.contract.runtimes import OPENVINO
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
    # Maps each other name that a client may use to the name in `inputs` or `outputs`.
    input_aliases: dict[str, str] = {}
    output_aliases: dict[str, str] = {}
    # Inputs that the file declares as empty and the graph does not use. Clients may send them.
    optional_inputs: tuple[TensorSpec, ...] = ()

    def input(self, name: str) -> TensorSpec | None:
        """Finds an input by its name or an alias."""
        name = self.input_aliases.get(name, name)
        return next((s for s in self.inputs + self.optional_inputs if s.name == name), None)

    def output(self, name: str) -> TensorSpec | None:
        """Finds an output by its name or an alias."""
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
    reasoning_format: str = "qwen3"
    thinks: bool = False
    takes_images: bool = False
    content_parts: bool = False  # The template reads a message's content only as a list of parts.
    prompt_length: int = 0  # Set if the device limits prompts to less than the context.
    unbatched: str = ""  # If the model cannot use continuous batching, the reason, as a clause.

    @property
    def one_at_a_time(self) -> bool:
        """For a model on an NPU, older checks stored `prompt_length` but not `unbatched`."""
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


class Draft(msgspec.Struct, frozen=True, kw_only=True):
    """The version that a check was given as the draft model, with what it takes to fetch it."""

    model: str
    version: int
    folder: UUID
    entry: str
    files: tuple[str, ...]
    checksum: str
    place: str


class Safety(msgspec.Struct, frozen=True, kw_only=True):
    """What one request could do through a graph. The texts are clauses that follow "because"."""

    risk: str = ""  # Why it should not run in the server's process.
    writes_by_index: bool = False  # A stray write could corrupt another model in its process.
    mixing: str = ""  # Why its requests are not batched, though a trial batch gave right answers.
    bytes_per_value: float = 0.0  # If there is no risk, its memory for each value of its inputs.


class ModelInfo(msgspec.Struct, frozen=True, kw_only=True):
    """What a check learned about a version. Stored as JSON, so new fields need defaults."""

    signature: Signature
    warmup_shapes: tuple[tuple[int, ...], ...] | None = None  # Input shapes that are known to run.
    batchable: bool = False
    quick: bool = False  # A full batch takes about a millisecond at most, whatever its values.
    # For each input, the outputs that are undefined if that input is empty and they are not.
    stale_when_empty: tuple[tuple[int, ...], ...] = ()
    safety: Safety | None = None  # Older checks stored none, so a replica works it out.
    nan_outputs: tuple[str, ...] = ()  # Those that were wholly NaN at the warm-up.
    warning: str = ""
    kind: str = TENSOR
    task: str = ""  # What a tensor model can also do, by Hugging Face's name for it.
    runtime: str = OPENVINO
    runtime_reason: str = ""  # Why it does not run on OpenVINO, in whole sentences.
    generation: GenerationMetadata | None = None
    encoder: EncoderMetadata | None = None
    classifier: ClassifierMetadata | None = None  # Set for a tensor model that has labels.
    pipeline: Blueprint | None = None
    labels: tuple[str, ...] = ()  # The labels of a tensor model that is not a classifier.
    output_labels: dict[str, tuple[str, ...]] = {}  # From a ZipMap or Triton's config.pbtxt.
    memory: int = 0  # The bytes of memory that the model took after loading and warm-up.
    compiled: Compiled | None = None
    draft: Draft | None = None
    # A kind keeps its own data here, through `msgspec.to_builtins`, and so needs no new field.
    metadata: dict[str, Any] = {}

    @property
    def summary(self) -> str:
        return kinds.of(self).summary(self)

    @property
    def fallbacks(self) -> tuple[Fallback, ...]:
        return self.pipeline.fallbacks if self.pipeline else ()

    @property
    def context_length(self) -> int | None:
        metadata = self.generation or self.encoder
        return metadata.context_length if metadata else None

    @property
    def example_shapes(self) -> tuple[tuple[int, ...], ...]:
        """For each input, a shape that is known to run, or else the smallest shape allowed."""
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

    paths: list[str] = []  # The files to fetch from the version's repository on the hub.
    convert: bool = False
    weight_format: str = ""


class Source(msgspec.Struct, frozen=True, kw_only=True):
    """A version's main file, and how to compile it. A kind may load other graphs beside it."""

    path: str
    settings: Settings
    cache_dir: str  # This version's own folder in the compile cache.
    root: str = ""  # The version's folder, which may lie above the folder that holds `path`.
    cache_limit: int = 0  # The size limit of the whole cache, in bytes. 0 means no limit.
    files: tuple[str, ...] = ()
    checksum: str = ""
    # The folder or URL of a version that belongs to a config file. Its owner may overwrite the
    # files at any moment, and nothing may be written beside them.
    place: str = ""
    extension: str = ""  # The path of an OpenVINO extension library.
    keep_cache: bool = False  # If set, a check reuses the compile cache instead of clearing it.
    labels: dict[str, tuple[str, ...]] = {}  # By output, from Triton's config.pbtxt.
    draft: "Source | None" = None  # The files of the model that `draft_model` names.


class Spec(msgspec.Struct, frozen=True, kw_only=True):
    """One thing to load. A replica reloads when any field differs from what it has."""

    name: str
    version: int
    source: Source
    info: ModelInfo
    job: int  # The id of the check job that passed, so that a reload makes a new spec.
    created: int = 0  # When the version was added, in Unix time.
    version_id: int = 0  # Unlike a name and number, never used again after a deletion.


class Absence(msgspec.Struct, frozen=True):
    """Why a version that exists is not to be loaded."""

    reason: str
    pending: bool = False
    failed: bool = False
    pipeline: bool = False


class ShadowOrder(msgspec.Struct, frozen=True):
    id: int
    version: int
    percent: float


class Route(msgspec.Struct, frozen=True):
    specs: dict[int, Spec]
    absent: dict[int, Absence] = {}
    # Versions that await a check of new settings. They must not take over traffic before then.
    held: frozenset[int] = frozenset()
    enabled: bool = True
    on_demand: bool = False
    idle_seconds: float = 0.0  # Unload an on-demand version after this idle time. 0 means never.
    unload_first: bool = False
    aliases: dict[str, Weights] = {}
    aside: frozenset[int] = frozenset()  # Versions that answer only to their number or an alias.
    problem: str = ""  # What is wrong with the model's entry in the config file.
    capture_percent: float = 0.0
    shadow: ShadowOrder | None = None

    @property
    def default(self) -> Weights:
        """The versions that answer a request which names no version."""
        highest = max(self.specs.keys() - self.aside, default=0)
        return self.aliases.get(DEFAULT) or ({highest: 1} if highest else {})

    def rank(self, version: int) -> int:
        """0 for a default version, 1 for a version that another alias uses, and otherwise 2."""
        if version in self.default:
            return 0
        return 1 if any(version in weights for weights in self.aliases.values()) else 2

    def weights(self, alias: str) -> Weights:
        return self.default if alias == DEFAULT else self.aliases[alias]

    def stand_in(self, loaded: Container[int]) -> int | None:
        """The version that answers in place of an unloaded default. A promoted default has none."""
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


FILE_KEY = Grant(scopes=frozenset({INFER, PUBLISH}))  # For OVMS's key file, which has no row.


class Monitoring(msgspec.Struct, frozen=True):
    enable: bool = True
    metrics_list: tuple[str, ...] | None = None  # Which of OVMS's metrics to show. None is all.


class Snapshot(msgspec.Struct, frozen=True):
    """All that a replica needs to answer requests."""

    revision: int = -1
    routes: dict[str, Route] = {}
    keys: dict[str, Grant] = {}  # By each key's digest.
    signing_key: str = ""  # Signs the playground's tokens.
    monitoring: Monitoring = Monitoring()
    checking: bool = False  # The config file's models have not all been checked yet.
    revoked: frozenset[str] = frozenset()  # The digests of keys that have been revoked.


class Faults(msgspec.Struct, frozen=True):
    """How often a version's model process has ended unexpectedly on one replica."""

    counts: dict[str, int] = {}  # By cause: crash, timeout or memory.
    last: str = ""
    last_at: int = 0  # In Unix time.

    @property
    def total(self) -> int:
        return sum(self.counts.values())


class DraftReport(msgspec.Struct, frozen=True):
    """What has come of a language model's draft model since it was loaded."""

    problem: str = ""  # Why the model runs without it.
    # The percentage of its guesses that were right. It is rounded, since a replica writes to the
    # database whenever a report changes.
    acceptance: int | None = None


class ServableReport(msgspec.Struct, frozen=True):
    """What a replica has really done with a spec."""

    version_id: int
    job: int
    # `crowded` means that the version would fit in memory if the copy it replaces were unloaded.
    state: Literal["serving", "standby", "failed", "crowded"]
    error: str = ""
    device: str = ""  # The device that the version really runs on.
    memory: int = 0
    load_seconds: float = 0.0
    from_cache: bool = False
    isolation: str = ""  # These two are a `Placement`.
    isolation_reason: str = ""
    faults: Faults = Faults()
    draft: DraftReport | None = None
