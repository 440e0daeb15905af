"""What the registry knows of each kind of model.

The kinds themselves are in `inference/kinds/`, which the registry may not import. That package
calls `register` for each kind when it is imported.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

if TYPE_CHECKING:
    from registry.contract.serving import Settings
    from registry.contract.specs import ModelInfo

P = TypeVar("P", bound=PurePath)

# Config files and OVMS's flags name these kinds, so they are valid before any kind registers.
TENSOR, GENERATION, EMBEDDING, RERANK = "tensor", "generation", "embedding", "rerank"
TRANSCRIPTION, SPEECH, IMAGE_GENERATION = "transcription", "speech", "image_generation"
_BUILT_IN = (TENSOR, GENERATION, EMBEDDING, RERANK, TRANSCRIPTION, SPEECH, IMAGE_GENERATION)
PIPELINE = "pipeline"  # A pipeline has no files, so the `kind` setting cannot choose it.
# These are only groups of settings: such a model's kind is tensor.
TEXT_CLASSIFIER, TEXT_TASK, DETECTOR = "text classifier", "text task", "detector"
TASK_ROUTE = "/v1/tasks/{name}"
QUESTION = "What goes well with a dry white wine?"  # For example requests.


class Example(NamedTuple):
    """A request that the model's page shows as a curl command and as a Python program."""

    route: str
    body: dict[str, Any]  # Without the model's name.
    # Setup code. With `openai` or on `TASK_ROUTE`, it may use `client`, and MODEL for the name.
    python: str = ""
    openai: bool = False
    fields: str = ""  # Python source for the body's fields, if they use what `python` defines.
    imports: tuple[str, ...] = ()
    upload: str = ""  # The name of a file to send in place of the body.
    download: str = ""  # The name under which to save the reply.


class Panel(NamedTuple):
    """A tab of the playground. The function is called with a client and the tab's options."""

    title: str
    script: str  # Under the static files' URL.
    function: str
    options: dict[str, Any] = {}


# Two kinds speak, so they share these.
SPEECH_EXAMPLE = Example(
    "/v1/audio/speech",
    {"input": QUESTION},
    f'speech = client.audio.speech.create(model=MODEL, voice="alloy", input="{QUESTION}")\n'
    'speech.write_to_file("speech.mp3")',
    openai=True,
    download="speech.mp3",
)


def speech_panel(voices: list[str]) -> Panel:
    return Panel("Speech", "registry/playground/speech.js", "speechPanel", {"voices": voices})


class KindDescription:
    """The half of a kind that needs no OpenVINO. The defaults suit a model that takes tensors."""

    names: tuple[str, ...] = ()  # The values of `ModelInfo.kind`, and of the `kind` setting.
    # For a version of several graphs, their paths from the model's folder, in lower case and
    # without the suffix. The first is the version's entry.
    graphs: tuple[str, ...] = ()

    def owns(self, info: ModelInfo, settings: Settings | None) -> bool:
        """Whether a version that has passed its check is of this kind."""
        return info.kind in self.names

    def setting_groups(self, info: ModelInfo | None) -> tuple[str, ...]:
        """Further names, besides the kind's own, whose settings apply to this kind."""
        return ()

    def routes(self, name: str, info: ModelInfo) -> str:
        """Where to call the model, as an error message says it."""
        example = self.example(info)
        return example.route.format(name=name) if example else f"/v2/models/{name}/infer"

    def summary(self, info: ModelInfo) -> str:
        """A sentence for the model's page, on what it does."""
        return ""

    def example(self, info: ModelInfo) -> Example | None:
        """With None, the page builds a tensor request from the signature."""
        return None

    def panels(self, info: ModelInfo) -> list[Panel]:
        shapes = zip(info.signature.inputs, info.example_shapes, strict=True)
        inputs = [{"name": s.name, "datatype": s.datatype, "shape": shape} for s, shape in shapes]
        options = {"inputs": inputs, "labels": info.labels}
        return [Panel("Tensors", "registry/playground/tensors.js", "tensorPanel", options)]


table: list[KindDescription] = []
register = table.append


def names() -> tuple[str, ...]:
    """The values of the `kind` setting."""
    return tuple(dict.fromkeys((*_BUILT_IN, *(name for kind in table for name in kind.names))))


def of(info: ModelInfo, settings: Settings | None = None) -> KindDescription:
    """The version's kind. A kind that only a later release knows gets the default description."""
    return next((kind for kind in table if kind.owns(info, settings)), KindDescription())


def setting_groups(chosen: str, info: ModelInfo | None) -> list[str]:
    """The groups of settings that a model's form shows. `chosen` is the model's `kind` setting."""
    if not (name := chosen or (info and info.kind)):
        return list(names())
    related = [kind for kind in table if name in kind.names or (info and kind is of(info))]
    return [name, *(group for kind in related for group in kind.setting_groups(info))]


def entry_among(graphs: Iterable[P]) -> P | None:
    """If these model files together are one model of some kind, the file that is its entry."""
    if not (paths := list(graphs)) or len({path.suffix.lower() for path in paths}) > 1:
        return None
    folder = os.path.commonpath([path.parent for path in paths])
    by_name = {path.relative_to(folder).with_suffix("").as_posix().lower(): path for path in paths}
    if len(by_name) < len(paths):
        return None
    for kind in table:
        # A graph at another depth belongs to another model.
        depths = {name.count("/") for name in (*kind.graphs, *by_name)}
        if kind.graphs and by_name.keys() >= set(kind.graphs) and len(depths) == 1:
            return by_name[kind.graphs[0]]
    return None
