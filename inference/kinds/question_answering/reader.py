"""A loaded question answering model. It still answers tensor requests, through the same queue."""

import asyncio

import msgspec
from tokenizers import Encoding

from inference.engine.check import Candidate
from inference.engine.errors import BadRequest, LoadError
from inference.engine.execution.servable import Servable
from inference.engine.interfaces import AnswersQuestions
from inference.engine.kind import NO_HOST, Host
from inference.engine.side_files import SideFiles
from inference.engine.task_check import check_task
from inference.engine.tasks import Answer, AnswerOptions
from inference.engine.text.batches import TokenBatches
from inference.engine.text.texts import Row, SpecialTokens
from inference.engine.text.token_inputs import context_length, takes_tokens
from inference.engine.text.windows import encode_whole, windows
from inference.kinds.question_answering import OUTPUTS
from inference.kinds.question_answering.spans import best_answers
from registry.contract.specs import ModelInfo, Spec


class _Metadata(msgspec.Struct):
    context_length: int


class Reader(Servable, AnswersQuestions):
    def __init__(self, spec: Spec, host: Host = NO_HOST) -> None:
        files, self._limit = SideFiles(spec.source), spec.info.metadata["context_length"]
        self._tokenizer = files.tokenizer()
        self._special = SpecialTokens(self._tokenizer.encode("a", "a"))
        self._batches = TokenBatches(
            spec, OUTPUTS, self._limit, files.json("config.json").get("pad_token_id")
        )
        super().__init__(spec, host)

    async def answer(
        self, question: str, context: str, options: AnswerOptions
    ) -> tuple[list[Answer], int]:
        encoding, cuts, rows, first = await asyncio.to_thread(self._cut, question, context, options)
        logits = await self._batches.run_each(
            self, rows, lambda output, lengths: output[: len(lengths)]
        )
        answers = await asyncio.to_thread(
            best_answers, context, encoding, cuts, logits, first, options
        )
        return answers, sum(len(row.ids) for row in rows)

    def _cut(
        self, question: str, context: str, options: AnswerOptions
    ) -> tuple[Encoding, list[slice], list[Row], int]:
        """The context's tokens and windows, each window's row, and its place in that row."""
        asked, encoding = encode_whole(self._tokenizer, [question, context])
        for name, tokens in (("question", asked), ("context", encoding)):
            if not len(tokens):
                raise BadRequest(f"The {name} is empty.", name)
        length = min(options.window, self._limit)
        question_ids, ids = asked.ids[: min(options.max_question_tokens, length // 2)], encoding.ids
        room = length - len(question_ids) - self._special.size
        overlap = min(128, max(room, 0) // 2) if options.overlap is None else options.overlap
        if overlap >= room:
            raise BadRequest(
                f"Beside the question, a window has room for {max(room, 0)} tokens of the context. "
                "Raise 'max_seq_len', or lower 'doc_stride' below that.",
                "doc_stride",
            )
        cuts = list(windows(len(ids), room, overlap))
        rows = [self._special.around(question_ids, ids[window]) for window in cuts]
        return encoding, cuts, rows, self._special.before(1) + len(question_ids)


def check_reader(task: str, candidate: Candidate) -> ModelInfo:
    source = candidate.source

    def read_metadata(info: ModelInfo) -> tuple[_Metadata, str]:
        if not takes_tokens(info.signature):
            raise LoadError("For that, it must take input_ids and attention_mask.")
        chosen = source.settings.context_length
        return _Metadata(context_length(SideFiles(source), {}, info.signature, chosen)), ""

    async def try_out(reader: Reader) -> None:
        await reader.answer("a", "a " * 400, AnswerOptions())

    return check_task(task, candidate, read_metadata, Reader, try_out)
