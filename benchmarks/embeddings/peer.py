"""sentence-transformers, one text a call. A list of texts gets their vectors, and a number of
seconds a measurement."""

import itertools
import sys
import time

import numpy as np
from sentence_transformers import SentenceTransformer

from benchmarks.embeddings.work import texts
from benchmarks.peers.library_peer import answer_with


def main() -> None:
    model = SentenceTransformer(sys.argv[1], device="cpu", model_kwargs={"dtype": sys.argv[2]})

    def answer(question: list[str] | int) -> object:
        if isinstance(question, list):
            return [model.encode(text).tolist() for text in question]
        calls, cycle = [], itertools.cycle(texts())
        started = time.perf_counter()
        while (before := time.perf_counter()) < started + question:
            model.encode(next(cycle), show_progress_bar=False)
            calls.append(1000 * (time.perf_counter() - before))
        return len(calls) / (before - started), *np.percentile(calls, [50, 99])

    answer_with(answer)


if __name__ == "__main__":
    main()
