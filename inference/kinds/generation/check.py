"""The check of a language model: it loads, its template runs, and it generates."""

from pathlib import Path

import psutil

from inference.engine import memory
from inference.engine.check import Candidate
from inference.engine.errors import LoadError, ServingError
from inference.engine.graph import cache
from inference.engine.graph.reading import refuse_addresses
from inference.engine.runtime import explain
from inference.engine.text.types import Chat
from inference.kinds.generation.decoding import pipeline
from inference.kinds.generation.decoding.scheduler import Scheduler
from inference.kinds.generation.metadata import read_metadata
from inference.kinds.generation.prompts import prepare
from inference.kinds.generation.vocabulary import load_vocabulary
from registry.contract.kinds import GENERATION
from registry.contract.shapes import parse_shape
from registry.contract.specs import ModelInfo, Signature, Source, TensorSpec

# As the v2 generate routes name them.
_SIGNATURE = Signature(
    inputs=(TensorSpec("text_input", "BYTES", parse_shape("(1)")),),
    outputs=(TensorSpec("text_output", "BYTES", parse_shape("(1)")),),
)


def check_language_model(candidate: Candidate) -> ModelInfo:
    source, report = candidate.source, candidate.report
    if (kind := candidate.chosen_kind) not in ("", GENERATION):
        raise LoadError(f"A GGUF file can only generate text, but the model's kind is {kind}.")
    candidate.release_graph()
    report("Reading the tokenizer and the configuration")
    pipeline.require_files(source)
    for graph in Path(source.path).parent.glob("openvino_*.xml"):  # GenAI reads these by itself.
        refuse_addresses(graph)
    try:
        vocabulary = load_vocabulary(source)
        metadata, warning = read_metadata(source, vocabulary)
    except (RuntimeError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise LoadError(
            f"The model's tokenizer or configuration is damaged: {explain(error)}"
        ) from None
    if metadata.chat_template:
        try:
            prepare(Chat([{"role": "user", "content": "Hello"}]), metadata, vocabulary)
        except ServingError as error:
            # A template from the settings must work. The model's own may need a particular chat.
            if source.settings.chat_template:
                raise LoadError(str(error)) from None
            warning = f"{warning} A chat of one message was refused. {error}".strip()

    report(f"Compiling for {source.settings.target_device}")
    cache.clear(source)
    scheduler = Scheduler(source, metadata, vocabulary)
    report("Generating two tokens")
    scheduler.warm_up()
    if problem := scheduler.draft_problem:
        name = source.settings.draft_model
        # A graph's draft only warns, and so does a model that has no live version yet.
        if source.draft:
            raise LoadError(f"'{name}' cannot be this model's draft_model. {problem}")
        warning = f"{warning} It runs without its draft model, {name}. {problem}".strip()
    cache.drop_others(source)
    # The served model gets a process like this one, so all of this process's memory counts. The KV
    # cache is added, since two tokens touch little of it.
    reserved = 0 if scheduler.metadata.one_at_a_time else source.settings.cache_size << 30
    size = memory.resident() - _mapped_again(source) + reserved
    return ModelInfo(
        signature=_SIGNATURE,
        kind=GENERATION,
        generation=scheduler.metadata,
        warning=warning,
        memory=size,
    )


def _mapped_again(source: Source) -> int:
    """With a draft, both pipelines map the weights. They share the pages, but RSS counts each."""
    process, weights = psutil.Process(), str(Path(source.path).with_suffix(".bin").resolve())
    if not (source.settings.draft_model and hasattr(process, "memory_maps")):  # macOS has none.
        return 0
    sizes = sorted(each.rss for each in process.memory_maps(grouped=False) if each.path == weights)
    return sum(sizes[:-1])
