"""Classifiers: a tensor model, with images or a tokenizer before it and labels after it.

They report the kind tensor.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from inference.engine.kind import Host, Kind
from inference.kinds.classifier import examples
from registry.contract.kinds import TENSOR, TEXT_CLASSIFIER, Example, Panel

if TYPE_CHECKING:
    from inference.engine.check import Candidate
    from inference.engine.interfaces import Loaded
    from registry.contract.serving import Settings
    from registry.contract.specs import ModelInfo, Signature, Source, Spec


class ClassifierKind(Kind):
    def owns(self, info: ModelInfo, settings: Settings | None) -> bool:
        return bool(info.classifier)

    def setting_groups(self, info: ModelInfo | None) -> tuple[str, ...]:
        return (TEXT_CLASSIFIER,) if info and _takes_texts(info) else ()

    def routes(self, name: str, info: ModelInfo) -> str:
        return f"/v1/classify, /v1/tasks/{name} or /v2/models/{name}/infer"

    def example(self, info: ModelInfo) -> Example:
        return examples.TEXTS if _takes_texts(info) else examples.IMAGES

    def panels(self, info: ModelInfo) -> list[Panel]:
        function = "sentencePanel" if _takes_texts(info) else "imagePanel"
        panels = [self.panel("Labels", "labels.js", function)]
        if info.classifier and info.classifier.entailment is not None:
            panels.append(self.panel("Zero-shot", "labels.js", "zeroShotPanel"))
        return [*panels, *super().panels(info)]

    def recognizes(self, candidate: Candidate) -> bool:
        from inference.engine.labels import states_labels

        return candidate.chosen_kind in ("", TENSOR) and states_labels(candidate.source)

    def check(self, candidate: Candidate) -> ModelInfo:
        from inference.kinds.classifier.check import check_classifier

        return check_classifier(candidate)

    def load(self, spec: Spec, host: Host) -> Loaded:
        from inference.kinds.classifier.classifier import Classifier

        return Classifier(spec, host)

    def text_length(self, signature: Signature, source: Source) -> int | None:
        from inference.kinds.classifier.metadata import padded_length

        return padded_length(signature, source) or None


def _takes_texts(info: ModelInfo) -> bool:
    return bool(info.classifier and info.classifier.takes == "texts")


KIND = ClassifierKind()
