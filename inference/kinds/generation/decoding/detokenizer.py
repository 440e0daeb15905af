"""Turns one choice's tokens into text as they arrive, in constant time for each token."""

import codecs
from collections.abc import Iterable

from inference.engine.text.markers import safe_length
from inference.engine.text.types import Logprob, Sampling
from inference.kinds.generation.vocabulary import Vocabulary

# Some vocabularies call these special, but the reply's parser has to see them.
_MARKUP = "<think></think><tool_call></tool_call>"
_LEAST_LOGPROB = -9999.0  # JSON has no infinity.


class Detokenizer:
    """Holds back an incomplete UTF-8 character, and text that may be the start of a stop string."""

    def __init__(
        self, vocabulary: Vocabulary, sampling: Sampling, *, chat: bool = False, markup: str = ""
    ) -> None:
        """Special tokens that occur in `markup` are kept."""
        self._markup = (_MARKUP + markup).encode()
        self._vocabulary = vocabulary
        self._sampling = sampling
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._drop_space = chat and vocabulary.spaces_words
        self._unsent = ""
        self._logprobs: list[Logprob] = []
        self._sent_length = 0
        self.stopped = ""  # The stop string that was found.

    def echo(self, text: str, tokens: Iterable[tuple[int, float | None]]) -> list[Logprob]:
        """Counts the prompt as text that has been sent, and returns its tokens' log
        probabilities."""
        self._sent_length = len(text)
        entries, offset = [], 0
        for token, logprob in tokens:
            piece = self._vocabulary.pieces.get(token, b"")
            entries.append(Logprob(piece, logprob and max(logprob, _LEAST_LOGPROB), offset))
            if token not in self._vocabulary.special or text.startswith(piece.decode(), offset):
                offset += len(self._decode(piece))
        self._decode(b"", True)
        return entries

    def add(self, token: int, logprob: float) -> None:
        # A model's output may be wider than its vocabulary.
        piece = self._vocabulary.pieces.get(token, b"")
        sampling = self._sampling
        if sampling.logprobs:
            offset = self._sent_length + len(self._unsent)
            self._logprobs.append(Logprob(piece, max(logprob, _LEAST_LOGPROB), offset))
        special = token in self._vocabulary.special and piece not in self._markup
        if special and sampling.skip_special_tokens:
            if (spelling := piece.decode(errors="replace")) in sampling.stop:
                self.stopped = spelling
            return
        if self._drop_space:
            piece, self._drop_space = piece.removeprefix(b" "), False
        self._unsent += self._decode(piece)
        if found := [(self._unsent.find(s), len(s)) for s in sampling.stop if s in self._unsent]:
            start, length = min(found)
            self.stopped = self._unsent[start : start + length]
            self._unsent = self._unsent[: start + length * sampling.include_stop_str_in_output]

    def take(self, *, last: bool) -> tuple[str, list[Logprob]]:
        if last and not self.stopped:
            self._unsent += self._decode(b"", True)
        end = len(self._unsent) if last else safe_length(self._unsent, self._sampling.stop)
        text, self._unsent = self._unsent[:end], self._unsent[end:]
        self._sent_length += end
        # A token's log probability is released with its text, or it could reveal a stop string.
        everything = last and not self.stopped
        entries = [e for e in self._logprobs if everything or e.offset < self._sent_length]
        del self._logprobs[: len(entries)]
        return text, entries
