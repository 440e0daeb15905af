"""What the tasks of tensor models are asked and what they answer, in no protocol's terms."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Images = Sequence[str | bytes]  # Each is a file's bytes, their base64, or a data: URL.
# How tokens become entities, by the names that transformers uses.
Aggregation = Literal["none", "simple", "first", "average", "max"]


class Entity(NamedTuple):
    label: str
    score: float
    word: str  # As the tokenizer spells it.
    start: int  # In characters.
    end: int
    position: int  # That of its first token, counting the special tokens before the text.


class AnswerOptions(NamedTuple):
    top_k: int = 1
    max_answer_tokens: int = 15
    max_question_tokens: int = 64
    window: int = 384  # The tokens that the model reads at once, with the question.
    overlap: int | None = None  # Between two windows. By default 128, or less if they are short.
    allow_none: bool = False  # An empty answer then says that the context holds no answer.
    whole_words: bool = True


class Answer(NamedTuple):
    score: float
    start: int  # In characters.
    end: int
    answer: str


class Detection(NamedTuple):
    label: str
    score: float
    box: tuple[float, float, float, float]  # Left, top, right and bottom, in the upright image.
