"""Whether a graph takes tokens, and how many."""

from typing import Any

from inference.engine.errors import LoadError
from inference.engine.side_files import SideFiles
from registry.contract.specs import Signature

INPUTS = frozenset({"input_ids", "attention_mask", "token_type_ids", "position_ids"})
_POSITIONS_FROM_TWO = (
    "roberta",
    "xlm-roberta",
    "camembert",
    "mpnet",
)  # Their positions start at 2.


def takes_tokens(signature: Signature) -> bool:
    return {"input_ids", "attention_mask"} <= {spec.name for spec in signature.inputs} <= INPUTS


def position_count(files: SideFiles) -> int:
    config = files.json("config.json")
    positions: int = config.get("max_position_embeddings") or 0
    return (
        positions - 2
        if positions and config.get("model_type") in _POSITIONS_FROM_TWO
        else positions
    )


def context_length(
    files: SideFiles, sentence: dict[str, Any], signature: Signature, chosen: int
) -> int:
    positions = position_count(files)
    # A tokenizer with no limit states a huge number.
    stated = files.json("tokenizer_config.json").get("model_max_length")
    stated = stated if stated and stated < 10**8 else None
    length = chosen or sentence.get("max_seq_length") or stated or positions or 512
    if chosen and positions and chosen > positions:
        raise LoadError(f"context_length is {chosen}, but the model has {positions} positions.")
    length = int(min(length, positions or length))
    for spec in signature.inputs:
        if spec.shape and len(spec.shape) == 2:
            length = min(length, spec.shape[1].nearest(length))
    return length
