"""The peer: OpenVINO GenAI in a loop, with no server, no detokenizing and no client.

For each line of `streams turn` it generates, and prints the seconds and the first answer.
"""

import itertools
import json
import sys
import time

from benchmarks.generation.work import TOKENS, questions
from inference.engine.runtime import genai


def main() -> None:
    scheduler = genai().SchedulerConfig()
    scheduler.enable_prefix_caching = True
    pipeline = genai().ContinuousBatchingPipeline(sys.argv[1], scheduler, "CPU")
    tokenizer, ids = pipeline.get_tokenizer(), itertools.count()
    config = genai().GenerationConfig(max_new_tokens=TOKENS, ignore_eos=True)
    for line in sys.stdin:
        chats = [[{"role": "user", "content": text}] for text in questions(*map(int, line.split()))]
        texts = [tokenizer.apply_chat_template(chat, True) for chat in chats]
        prompts = [tokenizer.encode(text, add_special_tokens=False).input_ids for text in texts]
        started = time.perf_counter()
        handles = [pipeline.add_request(next(ids), prompt, config) for prompt in prompts]
        while pipeline.has_non_finished_requests():
            pipeline.step()
        seconds = time.perf_counter() - started
        answers = [handle.read_all()[0].generated_ids for handle in handles]
        tokens = sum(map(len, answers))
        print(json.dumps([seconds, tokens, tokenizer.decode(answers[0])]), flush=True)


if __name__ == "__main__":
    main()
