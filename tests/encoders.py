"""Tiny real embedding and rerank models, laid out as sentence-transformers saves them."""

import json
import string

import numpy as np
from tokenizers import Tokenizer, pre_tokenizers, processors
from tokenizers.models import WordLevel

from inference.engine.runtime import ops, ov
from tests import models

WORDS = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", *string.ascii_lowercase]
TABLE = np.random.default_rng(0).normal(size=(len(WORDS), 8)).astype(np.float32)
LIMIT = 12


def token_vectors(text):
    """What the embedder gives before pooling. Each letter is a word."""
    return TABLE[[1, *map(WORDS.index, text.split()), 2]]


def unit(vector):
    return vector / np.linalg.norm(vector)


def embedder(folder, pooling="mean_tokens", modules=("Pooling", "Normalize"), shape=(-1, -1)):
    ids, mask, _ = inputs = _inputs(shape)
    vectors = ops.gather(ops.constant(TABLE), ids, np.int64(0))
    # Padding is given large values, so that pooling over it would show.
    padding = ops.convert(ops.subtract(np.int64(1), mask), np.float32)
    vectors = ops.add(vectors, ops.unsqueeze(ops.multiply(padding, np.float32(50)), np.int64(2)))
    _save(folder, models.build(inputs, last_hidden_state=vectors))
    listed = [{"type": "sentence_transformers.models.Transformer", "path": ""}] + [
        {"type": f"sentence_transformers.models.{name}", "path": f"{index}_{name}"}
        for index, name in enumerate(modules, 1)
    ]
    if modules:
        write_json(folder / "modules.json", listed)
        write_json(folder / "1_Pooling/config.json", {f"pooling_mode_{pooling}": True})
    write_json(folder / "sentence_bert_config.json", {"max_seq_length": LIMIT})
    return folder


def reranker(folder):
    """A pair's logit is the number of times that its document says z, less one."""
    ids, _, types = inputs = _inputs((-1, -1))
    hits = ops.multiply(ops.convert(ops.equal(ids, np.int64(WORDS.index("z"))), np.int64), types)
    count = ops.reduce_sum(ops.convert(hits, np.float32), np.int64([1]), keep_dims=True)
    _save(folder, models.build(inputs, logits=ops.subtract(count, np.float32(1))))
    write_json(folder / "tokenizer_config.json", {"model_max_length": LIMIT})
    return folder


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def _inputs(shape):
    names = ("input_ids", "attention_mask", "token_type_ids")
    return [models.parameter(name, list(shape), "INT64") for name in names]


def _save(folder, model):
    write_json(folder / "config.json", {"max_position_embeddings": 64})
    ov.save_model(model, folder / "openvino_model.xml", compress_to_fp16=False)
    tokenizer = Tokenizer(WordLevel({word: i for i, word in enumerate(WORDS)}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    tokenizer.enable_truncation(4)  # As real files do, it keeps settings that must not count.
    tokenizer.enable_padding(length=4)
    tokenizer.save(str(folder / "tokenizer.json"))
