"""Runs a grammar for one token, on a model that has next to no weights.

OpenVINO GenAI compiles a grammar only inside a step, where a bad or slow one hits every request.
"""

import itertools
import string
import time

import numpy as np

from inference.engine.runtime import genai, ov
from inference.engine.text.types import Json, Sampling
from inference.kinds.generation.decoding import pipeline, tiny_model
from inference.kinds.generation.grammar import tags

_PAIRS = ["".join(pair) for pair in itertools.product(string.ascii_letters, repeat=2)]


class Trial:
    """Compiling costs a fixed time, plus some for each token in the vocabulary. Timing it with
    a small and a large vocabulary gives the second part."""

    def __init__(self) -> None:
        self._small, self._large = _Model(["ab"]), _Model(_PAIRS)

    def run(self, grammar: Json) -> float:
        """Returns the CPU seconds for each token. After a RuntimeError, make a new `Trial`."""
        return (self._large.time(grammar) - self._small.time(grammar)) / len(_PAIRS)


class _Model:
    def __init__(self, words: list[str]) -> None:
        with tiny_model.written(words) as path:
            # Unlike continuous batching, this runs on any processor. Grammars compile alike.
            self._pipeline = genai().LLMPipeline(
                path, "CPU", ATTENTION_BACKEND="SDPA", INFERENCE_NUM_THREADS=1
            )
        self.time(tags.ebnf('root ::= "a"'))  # A warm-up, since the first run is slower.

    def time(self, grammar: Json) -> float:
        config = pipeline.generation_config(
            Sampling(temperature=0), max_tokens=1, seed=0, stops=(0,), grammar=tags.to_text(grammar)
        )
        prompt = ov.Tensor(np.zeros((1, 1), np.int64))
        started = time.process_time()
        self._pipeline.generate(prompt, config)
        return time.process_time() - started
