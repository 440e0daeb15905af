"""Models that find a question's answer in a context. They report the kind tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING

from inference.engine.kind import Host, TaskKind
from registry.contract.kinds import QUESTION, TASK_ROUTE, TENSOR, TEXT_TASK, Example, Panel

if TYPE_CHECKING:
    from inference.engine.check import Candidate
    from inference.engine.interfaces import Loaded
    from registry.contract.specs import ModelInfo, Spec

OUTPUTS = ("start_logits", "end_logits")
_CONTEXT = "A dry white wine goes well with fish, and a red one with game."
_EXAMPLE = Example(
    TASK_ROUTE,
    {"inputs": {"question": QUESTION, "context": _CONTEXT}},
    f'context = "{_CONTEXT}"\nprint(client.question_answering("{QUESTION}", context))',
)


class QuestionAnsweringKind(TaskKind):
    task = "question-answering"
    groups = (TEXT_TASK,)

    def summary(self, info: ModelInfo) -> str:
        return "Finds the answer to a question in a context of any length."

    def example(self, info: ModelInfo) -> Example:
        return _EXAMPLE

    def panels(self, info: ModelInfo) -> list[Panel]:
        panel = self.panel("Answer", "answer.js", "answerPanel", **_EXAMPLE.body["inputs"])
        return [panel, *super().panels(info)]

    def recognizes(self, candidate: Candidate) -> bool:
        return candidate.chosen_kind in ("", TENSOR) and all(
            map(candidate.signature.output, OUTPUTS)
        )

    def check(self, candidate: Candidate) -> ModelInfo:
        from inference.kinds.question_answering.reader import check_reader

        return check_reader(self.task, candidate)

    def load(self, spec: Spec, host: Host) -> Loaded:
        from inference.kinds.question_answering.reader import Reader

        return Reader(spec, host)


KIND = QuestionAnsweringKind()
