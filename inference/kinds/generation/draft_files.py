"""Finds a language model's draft model, and checks that the two fit each other."""

import re
from pathlib import Path

from inference.engine.errors import LoadError
from inference.engine.graph.reading import read_graph, refuse_addresses
from inference.engine.runtime import explain
from inference.kinds.generation.vocabulary import Vocabulary, load_vocabulary
from registry.contract.serving import DEFAULTS
from registry.contract.specs import Source

_GRAPH = "openvino_model.xml"
_FILES = (_GRAPH, "openvino_tokenizer.xml", "openvino_detokenizer.xml")
_INPUTS = {"input_ids", "attention_mask", "position_ids", "beam_idx"}
_PADDING = re.compile(rb"\[PAD\d+\]")  # GGUF files fill their list of tokens up with these.
_UNREADABLE = (b"", "\ufffd".encode())  # What a converted tokenizer gives for part of a character.


def usable_draft(source: Source, vocabulary: Vocabulary) -> Source:
    """Raises `LoadError`, with a sentence about the draft."""
    draft = _source_of(source)
    path = Path(draft.path)
    if path.suffix == ".gguf":
        raise LoadError(
            "It is a GGUF file, and OpenVINO GenAI takes a draft only as OpenVINO IR. Pull the "
            "repository with its safetensors instead."
        )
    try:
        if not path.parent.is_dir():
            raise LoadError("Its files are not there.")
        if missing := [name for name in _FILES if not path.with_name(name).exists()]:
            raise LoadError(f"It is not a whole language model: it lacks {', '.join(missing)}.")
        for graph in path.parent.glob("openvino_*.xml"):  # GenAI reads these by itself.
            refuse_addresses(graph)
        # GenAI would run a prediction head in another pipeline, whose answers are not tested here.
        inputs = [port.names for port in read_graph(draft).inputs]
        whole = any("beam_idx" in names for names in inputs) and all(n & _INPUTS for n in inputs)
        if not whole or path.with_name("openvino_mtp_model.xml").exists():
            raise LoadError("It is not a language model that generates text by itself.")
        own = load_vocabulary(draft)
    except (OSError, RuntimeError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise LoadError(f"Its files cannot be read: {explain(error)}") from None
    if difference := _difference(vocabulary, own):
        raise LoadError(
            f"Its vocabulary is not this model's: {difference}. Choose a smaller model of the "
            "same family."
        )
    return draft


def _source_of(source: Source) -> Source:
    if folder := source.settings.draft_folder:
        path = folder if folder.endswith(".gguf") else str(Path(folder, _GRAPH))
        return Source(path=path, settings=DEFAULTS, cache_dir="", root=folder, place=folder)
    if not source.draft:
        raise LoadError("No model of that name has a live version.")
    return source.draft


def _difference(model: Vocabulary, draft: Vocabulary) -> str:
    ours, theirs = (
        {token: piece for token, piece in each.pieces.items() if not _PADDING.fullmatch(piece)}
        for each in (model, draft)
    )
    if ours.keys() != theirs.keys():
        return f"it has {len(theirs):,} tokens, and this model has {len(ours):,}"
    for token in sorted(ours):
        pair = theirs[token], ours[token]
        if pair[0] != pair[1] and not any(piece in _UNREADABLE for piece in pair):
            its, own = (piece.decode(errors="replace")[:40] for piece in pair)
            return f"its token {token} is {its!r}, and this model's is {own!r}"
    return ""
