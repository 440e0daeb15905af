"""Token classification, question answering, and the vectors of texts."""

import asyncio
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from inference.engine.interfaces import AnswersQuestions, Embeds, FindsEntities
from inference.engine.scores import unit_length
from inference.engine.tasks import Aggregation, AnswerOptions, Entity
from inference.protocols import bodies
from inference.protocols.huggingface.payload import Payload

_Count = Annotated[int, Meta(ge=1, le=1_000_000)]
_Overlap = Annotated[int, Meta(ge=0, le=1_000_000)]


class _EntityParameters(bodies.Body, kw_only=True):
    aggregation_strategy: Aggregation = "simple"
    ignore_labels: frozenset[str] = frozenset({"O"})
    stride: _Overlap | None = None


class _Question(msgspec.Struct):
    question: str
    context: str


class _AnswerParameters(bodies.Body, kw_only=True):
    top_k: Annotated[int, Meta(ge=1, le=100)] = 1
    max_answer_len: _Count = 15
    max_question_len: _Count = 64
    max_seq_len: _Count = 384
    doc_stride: _Overlap | None = None
    handle_impossible_answer: bool = False
    align_to_words: bool = True


class _Comparison(msgspec.Struct):
    source_sentence: str
    sentences: list[str]


class _EmbeddingParameters(bodies.Body, kw_only=True):
    UNSUPPORTED = {
        "prompt_name": ((), "Put the prompt before the text."),
        "truncation_direction": (("right", "Right"), "A text's end is cut."),
    }

    normalize: bool = False  # A model that normalizes by itself does so anyway.
    truncate: bool | None = None
    dimensions: _Count | None = None


async def find_entities(model: FindsEntities, payload: Payload) -> object:
    given = payload.read(_EntityParameters)
    found, tokens = await model.find_entities(
        payload.texts(), given.aggregation_strategy, given.stride
    )
    payload.context.count_tokens(tokens, 0)

    def described(entity: Entity) -> dict[str, Any]:
        common = {
            "score": entity.score,
            "word": entity.word,
            "start": entity.start,
            "end": entity.end,
        }
        if given.aggregation_strategy == "none":
            return {"entity": entity.label, "index": entity.position, **common}
        return {"entity_group": entity.label, **common}

    def wanted() -> list[Any]:
        return [
            [described(e) for e in each if e.label not in given.ignore_labels] for each in found
        ]

    return payload.like_inputs(await asyncio.to_thread(wanted))


async def answer_question(model: AnswersQuestions, payload: Payload) -> object:
    given = payload.read(_AnswerParameters)
    asked = payload.json_inputs(_Question, '{"question": "Who?", "context": "A text."}')
    options = AnswerOptions(
        top_k=given.top_k,
        max_answer_tokens=given.max_answer_len,
        max_question_tokens=given.max_question_len,
        window=given.max_seq_len,
        overlap=given.doc_stride,
        allow_none=given.handle_impossible_answer,
        whole_words=given.align_to_words,
    )
    answers, tokens = await model.answer(asked.question, asked.context, options)
    payload.context.count_tokens(tokens, 0)
    return answers[0]._asdict() if given.top_k == 1 else [each._asdict() for each in answers]


async def embed(model: Embeds, payload: Payload) -> object:
    """Feature extraction, or else sentence similarity."""
    given = payload.read(_EmbeddingParameters)
    if compares := isinstance(payload.inputs, dict):
        pair = payload.json_inputs(
            _Comparison, '{"source_sentence": "A text.", "sentences": ["Another."]}'
        )
        texts = bodies.texts([pair.source_sentence, *pair.sentences], "sentences")
    else:
        texts = payload.texts()
    vectors, tokens = await model.embed(texts, truncate=given.truncate, dimensions=given.dimensions)
    payload.context.count_tokens(tokens, 0)
    vectors = unit_length(vectors) if compares or given.normalize else vectors
    return vectors[1:] @ vectors[0] if compares else payload.like_inputs(list(vectors))
