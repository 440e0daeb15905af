"""A pipeline, as an entry of `pipeline_config_list` has it. Versions store these as JSON."""

from typing import Annotated, Literal

import msgspec

REQUEST = "request"  # The node that stands for the pipeline's own inputs.
MAX_SLICES = 10_000
MAX_NODES = 1000

Slices = Annotated[int, msgspec.Meta(ge=-1, le=MAX_SLICES)]  # With -1 or 0, the data decides.
Name = Annotated[str, msgspec.Meta(min_length=1, max_length=1000)]


class Strict(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A misspelt key is refused, since ignoring it would change results."""


class Link(Strict, frozen=True):
    node_name: Name
    data_item: Name


class Alias(Strict, frozen=True):
    data_item: Name
    alias: Name


class Node(Strict, frozen=True, kw_only=True):
    name: Name
    type: Literal["DL model", "custom"]
    model_name: str = ""
    version: Annotated[int, msgspec.Meta(ge=0, lt=10**18)] = 0
    library_name: str = ""
    params: dict[str, str] = {}
    inputs: list[dict[Name, Link]]
    outputs: list[Alias]
    demultiply_count: Slices | None = None
    gather_from_node: str = ""

    @property
    def links(self) -> dict[str, Link]:
        return {name: link for each in self.inputs for name, link in each.items()}


class Definition(Strict, frozen=True, kw_only=True):
    name: str = ""
    inputs: list[Name]
    nodes: Annotated[list[Node], msgspec.Meta(max_length=MAX_NODES)]
    outputs: list[dict[Name, Link]]
    demultiply_count: Slices | None = None

    @property
    def links(self) -> dict[str, Link]:
        return {name: link for each in self.outputs for name, link in each.items()}

    @property
    def members(self) -> set[tuple[str, int]]:
        """The models that the pipeline calls, each with a version, or with 0 for the default."""
        return {(node.model_name, node.version) for node in self.nodes if node.type != "custom"}


class Declared(Strict, frozen=True):
    datatype: str
    shape: str


class Library(Strict, frozen=True):
    """A custom node's callable. Its tensors are declared here, so that a check runs no user
    code."""

    name: Name
    base_path: Name  # file.py:function, or package.module:function
    inputs: dict[Name, Declared] = {}
    outputs: dict[Name, Declared] = {}


class Fallback(Strict, frozen=True):
    """Nodes call the version `instead` when the model's default is `version`, which does not
    fit."""

    model: str
    version: int
    instead: int


class Blueprint(Strict, frozen=True):
    definition: Definition
    libraries: dict[str, Library] = {}
    stamp: str = ""  # Changes when the libraries' files do.
    fallbacks: tuple[Fallback, ...] = ()  # Only in a version's `ModelInfo`.
