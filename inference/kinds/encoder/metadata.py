"""Reads how a model's author meant its output to be used, from sentence-transformers' files."""

import re
from contextlib import suppress
from typing import Any

from inference.engine.errors import LoadError
from inference.engine.labels import label_file
from inference.engine.side_files import SideFiles
from inference.engine.text.token_inputs import context_length, position_count, takes_tokens
from registry.contract.kinds import EMBEDDING, RERANK, TENSOR
from registry.contract.shapes import Dimension
from registry.contract.specs import EncoderMetadata, Signature, Source

_VECTORS = ("sentence_embedding", "last_hidden_state", "token_embeddings")
_POOLINGS = {
    **dict.fromkeys(("cls", "cls_token"), "CLS"),
    **dict.fromkeys(("mean", "mean_tokens"), "MEAN"),
    "lasttoken": "LAST",
}
_CROSS_ENCODER_KEYS = ("sentence_transformers", "sbert_ce_default_activation_function")
_RERANKERS_LABEL = re.compile(r"^(label_?)?\d*$|relevan|similar|score", re.IGNORECASE)


def detect_kind(signature: Signature, source: Source) -> str:
    files = SideFiles(source)
    # With modules.json it is meant for text, and the check will say if the tokenizer is missing.
    if not (takes_tokens(signature) and any(map(files.find, ("tokenizer.json", "modules.json")))):
        return TENSOR
    outputs = {spec.name: spec.shape for spec in signature.outputs}
    if not outputs.keys().isdisjoint(_VECTORS):
        return EMBEDDING
    shape = outputs.get("logits") or ()
    return RERANK if len(shape) == 2 and _scores_pairs(shape[1], files) else TENSOR


def _scores_pairs(width: Dimension, files: SideFiles) -> bool:
    """A reranker and a classifier with one label have the same graph. Only a classifier's author
    has a reason to name that label."""
    if not width.allows(1) or label_file(files):
        return False
    config = {}
    with suppress(LoadError):  # The check that follows will report it.
        config = files.json("config.json")
    labels = config.get("id2label")
    names = list(labels.values()) if isinstance(labels, dict) else []
    if len(names) != 1:
        return not width.allows(2)
    marked = files.find("modules.json") or not config.keys().isdisjoint(_CROSS_ENCODER_KEYS)
    return bool(marked or _RERANKERS_LABEL.search(str(names[0])))


def from_ovms_graph(source: Source) -> bool:
    """Whether an OVMS graph.pbtxt or --task defined the model; in a config file, nothing else sets
    the kind.

    Such a model must give the same vectors as in OVMS, since those may be stored in an index. So,
    as in OVMS, only the pooling is read from sentence-transformers' files.
    """
    return bool(source.place and source.settings.kind)


def read_metadata(kind: str, signature: Signature, source: Source) -> tuple[EncoderMetadata, str]:
    """Also returns a warning, which may be empty."""
    if not takes_tokens(signature):
        names = ", ".join(spec.name for spec in signature.inputs)
        raise LoadError(f"A model of kind {kind} takes input_ids and attention_mask, not {names}.")
    files, settings = SideFiles(source), source.settings
    outputs = {spec.name: spec for spec in signature.outputs}
    graph = from_ovms_graph(source)
    sentence = {} if graph else files.json("sentence_bert_config.json")
    length = settings.context_length
    if graph and (positions := position_count(files)):
        length = min(length or positions, positions)
    common: dict[str, Any] = {
        "context_length": context_length(files, sentence, signature, length),
        "lower_case": bool(sentence.get("do_lower_case")),
    }
    if kind == RERANK:
        output = "logits" if "logits" in outputs else signature.outputs[0].name
        return EncoderMetadata(output=output, **common), ""

    modules = [
        (module["type"].rpartition(".")[2], module.get("path", ""))
        for module in ([] if graph else files.json("modules.json", list))
    ]
    paths = dict(modules)
    # The graph's own sentence_embedding has its pooling and normalization built in.
    normalize = settings.normalize_embeddings
    overridden = graph or settings.pooling or (normalize is False and "Pooling" in paths)
    preferred = (*_VECTORS[1:], _VECTORS[0]) if overridden else _VECTORS
    output = next((name for name in preferred if name in outputs), signature.outputs[0].name)
    pooled = len(outputs[output].shape or ()) == 2
    if normalize is None:
        normalize = "Normalize" in paths or not (modules or pooled)
    if pooled and settings.pooling:
        raise LoadError("The graph pools its output itself, so pooling cannot be set.")
    if pooled:
        return EncoderMetadata(output=output, normalize=normalize, **common), ""

    if unknown := paths.keys() - {"Transformer", "Pooling", "Dense", "Normalize"}:
        raise LoadError(f"'modules.json' names a {min(unknown)} module, which cannot be run.")
    config = f"{paths.get('Pooling', '1_Pooling')}/config.json"
    pooling, warning = settings.pooling or _pooling(files.json(config)), ""
    if not pooling and graph:
        pooling = "CLS"
    if not pooling and modules:
        raise LoadError(f"'{config}' is missing. Upload the model's folder with its subfolders.")
    if not pooling:
        warning = (
            "The model's files do not say how to pool its output, so the mean is taken. If its "
            "model card names another way, set pooling."
        )
    metadata = EncoderMetadata(
        output=output,
        pooling=pooling or "MEAN",
        normalize=normalize,
        dense_layers=tuple(path for name, path in modules if name == "Dense"),
        **common,
    )
    return metadata, warning


def _pooling(config: dict[str, Any]) -> str:
    prefix = "pooling_mode_"
    modes = config.get("pooling_mode") or [
        key.removeprefix(prefix) for key, on in config.items() if on and key.startswith(prefix)
    ]
    mode = modes if isinstance(modes, str) else " and ".join(modes)
    if mode and mode not in _POOLINGS:
        raise LoadError(f"The model pools by {mode}. Only CLS, MEAN and LAST can be run.")
    return _POOLINGS.get(mode, "")
