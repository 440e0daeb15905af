"""The check of a model that has labels."""

import asyncio

from msgspec.structs import replace

from inference.engine import memory
from inference.engine.check import Candidate
from inference.engine.graph_check import check_graph, finish_as_tensor_model
from inference.engine.task_check import TRIAL_ERRORS, trial_failure
from inference.kinds.classifier.classifier import Classifier
from inference.kinds.classifier.graph import probability_outputs
from inference.kinds.classifier.metadata import read_metadata
from registry.contract.classifier_metadata import CANNOT_CLASSIFY
from registry.contract.specs import ModelInfo, Spec


def check_classifier(candidate: Candidate) -> ModelInfo:
    """A model that runs but cannot classify passes as a tensor model, with a warning."""
    probabilities = probability_outputs(candidate)
    info = check_graph(candidate)
    try:
        metadata, warning = read_metadata(candidate.source, info, probabilities)
        candidate.report(f"Classifying {metadata.takes}")
        trial = replace(info, classifier=metadata)
        info = replace(trial, memory=_try_out(candidate.spec(trial)))
    except TRIAL_ERRORS as error:
        warning = f"{CANNOT_CLASSIFY} {trial_failure(error)}"
    info = replace(info, warning=f"{info.warning} {warning}".strip())
    return info if info.classifier else finish_as_tensor_model(candidate, info)


def _try_out(spec: Spec) -> int:
    """Returns the memory taken. The text is of the greatest length, so a wrong limit shows now."""
    before = memory.resident()
    model = Classifier(replace(spec, name="trial"))
    if model.metadata.takes == "images":
        from inference.engine.media.pictures import blank

        asyncio.run(model.classify_images([blank()]))
    else:
        text = "a " * min(model.metadata.context_length, 1024)
        asyncio.run(model.classify_texts([text], truncate=True))
    return memory.taken_since(before, spec.source, model.device)
