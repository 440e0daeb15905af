"""Text, image and zero-shot classification."""

import asyncio
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from msgspec import Meta

from inference.engine import scores
from inference.engine.datatypes import Tensor
from inference.engine.errors import BadRequest
from inference.engine.interfaces import Classifies
from inference.protocols import bodies
from inference.protocols.huggingface.payload import Payload, check_size
from registry.contract.limits import TEXTS

_FUNCTIONS: dict[str, Any] = {
    "softmax": scores.softmax,
    "sigmoid": scores.sigmoid,
    "none": lambda logits: logits,
}
_VALUES_PER_LABEL = 20  # A label's dictionary takes as much memory as this many numbers.


class _Parameters(bodies.Body, kw_only=True):
    top_k: Annotated[int, Meta(ge=1)] | None = None
    function_to_apply: Literal["softmax", "sigmoid", "none"] | None = None
    truncation: bool | None = None


class _ZeroShot(bodies.Body, kw_only=True):
    candidate_labels: str | list[str]
    multi_label: bool = False
    hypothesis_template: Annotated[str, Meta(max_length=1000)] = "This example is {}."


async def classify(model: Classifies, payload: Payload) -> object:
    if payload.parameters.get("candidate_labels") is not None:
        return await _zero_shot(model, payload)
    given, labels = payload.read(_Parameters), model.metadata.labels
    if takes_texts := model.metadata.takes == "texts":
        result = await model.classify_texts(payload.texts(), truncate=given.truncation)
        payload.context.count_tokens(result.tokens, 0)
    else:
        result = await model.classify_images(payload.images())
    top_k = min(given.top_k or (len(labels) if takes_texts else 5), len(labels))
    rows = (
        _FUNCTIONS[given.function_to_apply](result.logits)
        if given.function_to_apply
        else result.probabilities
    )
    check_size(top_k * len(rows) * _VALUES_PER_LABEL)
    ranked = await asyncio.to_thread(lambda: [_ranked(labels, row, top_k) for row in rows])
    return ranked if takes_texts else payload.like_inputs(ranked)  # As Hugging Face's own servers.


async def _zero_shot(model: Classifies, payload: Payload) -> object:
    given, texts = payload.read(_ZeroShot), payload.texts()
    listed, template = given.candidate_labels, given.hypothesis_template
    labels = (
        [each.strip() for each in listed.split(",", TEXTS.value) if each.strip()]
        if isinstance(listed, str)
        else listed
    )
    if not 0 < len(labels) * len(texts) <= TEXTS.value:
        raise BadRequest(
            f"Texts times 'candidate_labels' must be from 1 to {TEXTS}.", "candidate_labels"
        )
    if "{}" not in template:
        raise BadRequest(
            "'hypothesis_template' needs {} where the label goes.", "hypothesis_template"
        )
    hypotheses, ranked = [template.replace("{}", label, 1) for label in labels], []
    for text in texts:
        result = await model.weigh_hypotheses(
            text, hypotheses, independent=given.multi_label or len(labels) == 1
        )
        payload.context.count_tokens(result.tokens, 0)
        ranked.append(_ranked(labels, result.probabilities, len(labels)))
    return payload.like_inputs(ranked)


def _ranked(labels: Sequence[str], row: Tensor, count: int) -> list[dict[str, Any]]:
    best = (-row).argsort(kind="stable")[:count].tolist()
    return [{"label": labels[place], "score": float(row[place])} for place in best]
