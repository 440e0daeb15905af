"""Detokenizing, however the text is cut into tokens."""

from hypothesis import given
from hypothesis import strategies as st

from inference.engine.text.types import Sampling
from inference.kinds.generation.decoding.detokenizer import Detokenizer
from inference.kinds.generation.vocabulary import Vocabulary
from tests.fuzz.strategies import PLACES, cut


def detokenize(pieces, spaces_words=False, **sampling):
    vocabulary = Vocabulary(None, dict(enumerate(pieces)), frozenset(), spaces_words)
    text, outputs = Detokenizer(vocabulary, Sampling(**sampling), chat=True), []
    for token in range(len(pieces)):
        text.add(token, 0.0)
        outputs.append(text.take(last=text.stopped or token == len(pieces) - 1)[0])
        if text.stopped:
            break
    return outputs


@given(st.binary() | st.text().map(str.encode), PLACES)
def test_pieces_join_to_the_decoded_bytes(data, places):
    assert "".join(detokenize(cut(data, places))) == data.decode(errors="replace")


@given(st.text("ab中"), st.text("ab中", min_size=1, max_size=4), PLACES)
def test_no_part_of_a_stop_string_is_ever_shown(text, stop, places):
    outputs = detokenize(cut(text.encode(), places), stop=(stop,))
    assert "".join(outputs) == text.partition(stop)[0]


def test_text_is_held_only_while_it_may_become_a_stop_string():
    assert detokenize([b"xa", b"b", b"x", b"y"], stop=("abc",)) == ["x", "", "abx", "y"]


def test_a_chat_drops_the_space_that_sentencepiece_puts_before_the_first_word():
    assert detokenize([b" a", b" b"], spaces_words=True) == ["a", " b"]
