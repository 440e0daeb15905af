"""From the scores of starts and ends to answers, by the rules of transformers' pipeline."""

from collections.abc import Iterator

import numpy as np
from tokenizers import Encoding

from inference.engine.datatypes import Tensor
from inference.engine.scores import softmax
from inference.engine.tasks import Answer, AnswerOptions


def best_answers(
    context: str,
    encoding: Encoding,
    windows: list[slice],
    logits: list[Tensor],
    first: int,
    options: AnswerOptions,
) -> list[Answer]:
    """Each of `logits` has a start's and an end's score for each token of a window's row. The
    window itself begins at `first`. The scores of answers with the same text add up."""
    offsets = np.array(encoding.offsets)
    if options.whole_words:
        offsets = _of_whole_words(offsets, encoding.word_ids)
    count = 2 * options.top_k + 10 if options.whole_words else options.top_k
    answers: dict[str, Answer] = {}
    none = 1.0
    for window, row in zip(windows, logits, strict=True):
        # The row's first token stands for "no answer".
        scores = softmax(
            np.concatenate([row[:1], row[first : first + window.stop - window.start]]).T
        )
        none = min(none, float(scores[0, 0] * scores[1, 0]))
        for score, start, end in _best_spans(
            scores[0, 1:], scores[1, 1:], count, options.max_answer_tokens
        ):
            left, right = int(offsets[window.start + start, 0]), int(offsets[window.start + end, 1])
            text = context[left:right]
            known = answers.get(text.lower(), Answer(0, left, right, text))
            answers[text.lower()] = known._replace(score=known.score + score)
    found = [*answers.values(), *[Answer(none, 0, 0, "")] * options.allow_none]
    return sorted(found, key=lambda answer: -answer.score)[: options.top_k]


def _best_spans(
    starts: Tensor, ends: Tensor, count: int, longest: int
) -> Iterator[tuple[float, int, int]]:
    """Each span's score, first token and last token."""
    longest = min(longest, len(ends))
    padded = np.concatenate([ends, np.zeros(longest - 1)])
    scores = (starts[:, None] * np.lib.stride_tricks.sliding_window_view(padded, longest)).ravel()
    for place in (-scores).argsort(kind="stable")[:count].tolist():
        start, more = divmod(place, longest)
        if start + more < len(ends):
            yield float(scores[place]), start, start + more


def _of_whole_words(offsets: Tensor, word_ids: list[int]) -> Tensor:
    """Gives each token the start and the end of its word."""
    words = np.array(word_ids)
    firsts, lasts = np.searchsorted(words, words), np.searchsorted(words, words, "right") - 1
    return np.stack([offsets[firsts, 0], offsets[lasts, 1]], axis=1)
