"""Token classifiers, which find entities such as names and places. They report the kind tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING

from inference.engine.kind import Host, TaskKind
from registry.contract.kinds import TASK_ROUTE, TENSOR, TEXT_TASK, Example, Panel

if TYPE_CHECKING:
    from inference.engine.check import Candidate
    from inference.engine.interfaces import Loaded
    from registry.contract.specs import ModelInfo, Spec

_TEXT = "Maria bought a Chianti in Florence."


class EntityKind(TaskKind):
    task = "token-classification"
    groups = (TEXT_TASK,)

    def summary(self, info: ModelInfo) -> str:
        return f"Finds entities in texts of any length, with {len(info.labels)} labels."

    def example(self, info: ModelInfo) -> Example:
        return Example(
            TASK_ROUTE, {"inputs": _TEXT}, f'print(client.token_classification("{_TEXT}"))'
        )

    def panels(self, info: ModelInfo) -> list[Panel]:
        return [
            self.panel("Entities", "entities.js", "entityPanel", text=_TEXT),
            *super().panels(info),
        ]

    def recognizes(self, candidate: Candidate) -> bool:
        from inference.kinds.entities.finder import labels_tokens

        return candidate.chosen_kind in ("", TENSOR) and labels_tokens(candidate)

    def check(self, candidate: Candidate) -> ModelInfo:
        from inference.kinds.entities.finder import check_finder

        return check_finder(self.task, candidate)

    def load(self, spec: Spec, host: Host) -> Loaded:
        from inference.kinds.entities.finder import EntityFinder

        return EntityFinder(spec, host)


KIND = EntityKind()
