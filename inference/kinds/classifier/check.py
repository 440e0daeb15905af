"""A check's check of whether a tensor model can also classify."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec.structs import replace

from inference.engine import memory
from inference.engine.errors import LoadError, ServingError
from inference.engine.graph.warmup import Shapes
from inference.engine.labels import read_labels
from inference.engine.side_files import SideFiles
from inference.kinds.classifier.classifier import Classifier
from inference.kinds.classifier.metadata import read_metadata, takes_images
from inference.kinds.classifier.processors import FILE
from inference.kinds.classifier.recipes import read_recipe
from registry.contract.specs import ModelInfo, Signature, Source, Spec

CANNOT_CLASSIFY = "The model serves tensors, but cannot classify."


def check_classifier(
    source: Source, info: ModelInfo, finished: frozenset[str], report: Callable[[str], None]
) -> ModelInfo:
    """Never fails the version. `finished` names the outputs that are probabilities already."""
    try:
        metadata, warning = read_metadata(source, info, finished)
        if metadata:
            report(f"Classifying {metadata.takes}")
            candidate = replace(info, classifier=metadata)
            info = replace(candidate, memory=_try_out(source, candidate))
    except LoadError as error:
        warning = f"{CANNOT_CLASSIFY} {error}"
        with suppress(LoadError):  # The playground can still name a tensor's classes.
            info = replace(info, labels=read_labels(SideFiles(source))[0])
    except (ServingError, ValueError, TypeError, LookupError, ArithmeticError) as error:
        warning = f"{CANNOT_CLASSIFY} A trial with its files failed: {str(error).rstrip('.')}."
    return replace(info, warning=f"{info.warning} {warning}".strip())


def stated_shapes(source: Source, signature: Signature) -> Iterator[Shapes]:
    """A vision transformer claims any size, but runs only at the one that its files state."""
    files = SideFiles(source)
    if not (takes_images(signature) and files.find(FILE)):
        return
    try:
        recipe, _ = read_recipe(files, ModelInfo(signature=signature), source.settings)
    except LoadError:
        return  # If the model has labels, its warning will say why.
    rows = signature.inputs[0].shape[0].nearest(1) if signature.inputs[0].shape else 1
    sizes = {"N": rows, "C": len(recipe.scale), "H": recipe.size[0], "W": recipe.size[1]}
    yield (tuple(sizes[axis] for axis in recipe.layout),)


def _try_out(source: Source, info: ModelInfo) -> int:
    """Returns the memory taken. The text is of the greatest length, so a wrong limit shows now."""
    patient = replace(source.settings, batch_wait_ms=0, timeout_seconds=3600)
    source = replace(source, settings=patient)
    before = memory.resident()
    model = Classifier(Spec(name="trial", version=1, source=source, info=info, job=0))
    if model.metadata.takes == "images":
        from inference.engine.media.pictures import blank

        asyncio.run(model.classify_images([blank()]))
    else:
        text = "a " * min(model.metadata.context_length, 1024)
        asyncio.run(model.classify_texts([text], truncate=True))
    return memory.taken_since(before, source, model.device)
