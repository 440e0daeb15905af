"""Tiny real models for Hugging Face's tasks. In their texts, each letter is a word."""

import numpy as np
import onnx
from tokenizers import Tokenizer, decoders, pre_tokenizers, processors
from tokenizers.models import WordPiece

from inference.engine.runtime import ops
from tests import classifiers, encoders, models, onnx_models
from tests.encoders import write_json

# Each is a token that may begin a word, or go on with one.
_PIECES = [*encoders.WORDS, *(f"##{letter}" for letter in encoders.WORDS[4:])]


def tagger(folder):
    """p begins a person, q goes on with one, and c is a city. Inside a word, c is surer."""
    scores = np.zeros((len(_PIECES), 4), np.float32)
    scores[:, 0] = 2
    for piece, label, score in [
        ("p", 1, 4),
        ("q", 2, 4),
        ("##q", 2, 4),
        ("c", 3, 4),
        ("##c", 3, 9),
    ]:
        scores[_PIECES.index(piece), label] = score
    _by_token(folder, logits=scores)
    write_json(
        folder / "config.json",
        {"id2label": dict(enumerate(["O", "B-PER", "I-PER", "B-LOC"])), "pad_token_id": 0},
    )
    return folder


def reader(folder):
    """An answer starts at s and ends at e. Without them, it prefers to give no answer."""
    starts, ends = np.zeros((2, len(_PIECES)), np.float32)
    starts[[_PIECES.index("s"), _PIECES.index("##s")]] = ends[_PIECES.index("e")] = 9
    starts[1] = ends[1] = 5
    return _by_token(folder, start_logits=starts, end_logits=ends)


def detr(folder, labels=("red", "blue")):
    """One query is sure of the image's colour, at the centre. With two labels, the other query is
    sure of no object. The box is half as high as the image, and a thousandth as wide for each
    pixel of the width that the model got."""
    x, mask = (
        models.parameter("pixel_values", [-1, 3, -1, -1]),
        models.parameter("pixel_mask", [-1, 64, 64], "INT64"),
    )
    means = ops.multiply(
        ops.reduce_mean(x, np.int64([2, 3])),
        ops.convert(ops.reduce_min(mask, np.int64([0, 1, 2])), np.float32),
    )
    weights = np.float32([[5, 0, 0, 0, 0, 0], [0] * 6, [0, 5, 0, 0, 0, 0]])
    logits = ops.add(ops.matmul(means, weights, False, False), np.float32([0, 0, 0, 0, 0, 9]))
    logits = ops.reshape(logits, np.int64([-1, 2, 3]), False)
    width = ops.convert(ops.gather(ops.shape_of(x), np.int64(3), np.int64(0)), np.float32)
    box = ops.add(ops.multiply(width, np.float32([0, 0, 0.001, 0])), np.float32([0.5, 0.5, 0, 0.5]))
    boxes = ops.add(ops.multiply(ops.reduce_sum(logits, np.int64([2]), True), np.float32(0)), box)
    classifiers.save(folder, models.build([x, mask], logits=logits, pred_boxes=boxes))
    write_json(folder / "config.json", {"id2label": dict(enumerate(labels))})
    size = {"shortest_edge": 100, "longest_edge": 250}
    write_json(
        folder / "preprocessor_config.json",
        {"image_processor_type": "DetrImageProcessor", "size": size},
    )
    return folder


def yolo(folder, rows, **stated):
    """It gives the same `rows` for any image of 64 by 64 pixels."""
    shape, values = (
        ",".join(map(str, np.shape(rows))),
        ",".join(map(str, np.ravel(rows).astype(float))),
    )
    graph = f"""(float[1,3,64,64] images) => (float[1,{shape}] output0)
        <float[1,{shape}] rows = {{{values}}}, float zero = {{0}}> {{
        top = ReduceMax<keepdims = 0>(images)  nothing = Mul(top, zero)
        output0 = Add(rows, nothing) }}"""
    model = onnx.load(path := onnx_models.write(folder, graph))
    usual = {"task": "detect", "imgsz": "[64, 64]", "names": "{0: 'glass', 1: \"cook's knife\"}"}
    onnx.helper.set_model_props(model, usual | stated)
    onnx.save(model, path)
    return folder


def image_encoder(folder):
    """It has two tokens: the mean of each channel, and its negative."""
    x = models.parameter("pixel_values", [-1, 3, -1, -1])
    means = ops.unsqueeze(ops.reduce_mean(x, np.int64([2, 3])), np.int64(1))
    classifiers.save(
        folder, models.build([x], last_hidden_state=ops.concat([means, ops.negative(means)], 1))
    )
    write_json(folder / "preprocessor_config.json", {"size": 8})
    return folder


def _by_token(folder, **tables):
    """Each output is a table's row for each token. The model reads 12 tokens at once."""
    ids, mask = (models.parameter(n, [-1, -1], "INT64") for n in ("input_ids", "attention_mask"))
    known = ops.multiply(ids, mask)
    outputs = {
        name: ops.gather(ops.constant(table), known, np.int64(0)) for name, table in tables.items()
    }
    classifiers.save(folder, models.build([ids, mask], **outputs))
    tokenizer = Tokenizer(
        WordPiece({piece: n for n, piece in enumerate(_PIECES)}, unk_token="[UNK]")
    )
    tokenizer.add_special_tokens(_PIECES[:4])
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Whitespace(), decoders.WordPiece()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    tokenizer.save(str(folder / "tokenizer.json"))
    write_json(folder / "tokenizer_config.json", {"model_max_length": encoders.LIMIT})
    return folder
