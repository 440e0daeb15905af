"""OpenVINO GenAI in a loop, with no server, no detokenizing and no client."""

import itertools
import sys
import time

from benchmarks.generation.work import PLUGIN_CONFIG, TOKENS, Turn
from benchmarks.peers.library_peer import answer_with
from inference.engine.runtime import genai


def main() -> None:
    scheduler = genai().SchedulerConfig()
    scheduler.enable_prefix_caching = True
    pipeline = genai().ContinuousBatchingPipeline(sys.argv[1], scheduler, "CPU", PLUGIN_CONFIG)
    tokenizer, ids = pipeline.get_tokenizer(), itertools.count()
    config = genai().GenerationConfig(max_new_tokens=TOKENS, ignore_eos=True)

    def turn(questions: list[str]) -> Turn:
        chats = [[{"role": "user", "content": text}] for text in questions]
        texts = [tokenizer.apply_chat_template(chat, True) for chat in chats]
        prompts = [tokenizer.encode(text, add_special_tokens=False).input_ids for text in texts]
        firsts: list[float] = []
        started = time.perf_counter()
        handles = [pipeline.add_request(next(ids), prompt, config) for prompt in prompts]
        while pipeline.has_non_finished_requests():
            pipeline.step()
            if len(firsts) < len(handles):
                begun = sum(handle.can_read() for handle in handles) - len(firsts)
                firsts += [1000 * (time.perf_counter() - started)] * begun
        seconds = time.perf_counter() - started
        answers = [handle.read_all()[0].generated_ids for handle in handles]
        read = sum(prompt.size for prompt in prompts)
        return Turn(seconds, sum(map(len, answers)), read, tokenizer.decode(answers[0]), firsts)

    answer_with(turn)


if __name__ == "__main__":
    main()
