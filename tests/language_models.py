"""Tiny real language models, written as GGUF files.

`babbler` has random weights, so its answer depends on the whole prompt. `parrot` has weights under
which each token decides the next, so that a test can make it say anything.
"""

import itertools

import gguf
import numpy as np
from tokenizers import pre_tokenizers

from inference.engine.runtime import genai

START, END = "<|im_start|>", "<|im_end|>"
MARKERS = ["<think>", "</think>", "<tool_call>", "</tool_call>"]
CHATML = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_SPELLING = pre_tokenizers.ByteLevel.alphabet()
_PLAIN = [byte for byte in range(256) if chr(byte) in _SPELLING]
_LETTERS = {byte: chr(byte) for byte in _PLAIN} | dict(
    zip(sorted(set(range(256)) - set(_PLAIN)), map(chr, itertools.count(256)), strict=False)
)
BYTES = [bytes([byte]) for byte in range(256)]


def babbler(path, seed=0, context=1024, template=CHATML, tokens=None, **variant):
    """`variant` may give another `architecture`, and an `edit` of the writer before it writes."""
    tokens = tokens or [*BYTES, b"ab", START, END, *MARKERS]
    random = np.random.default_rng(seed)
    output = random.normal(0, 0.3, (len(tokens), 64))
    output[tokens.index(END)] = 0  # It is never the likeliest, so greedy answers run to length.
    embedding = random.normal(0, 1, output.shape)
    return _write(path, tokens, embedding, output, random, 0.2, context, template, **variant)


def drafter(folder, **variant):
    """A folder of OpenVINO IR. It agrees with `babbler` on about half of the tokens."""

    def add_noise(file):
        weights = file.tensors[0]["output.weight"].tensor
        weights += np.random.default_rng(1).normal(0, 0.08, weights.shape).astype(weights.dtype)

    folder.mkdir(parents=True)
    path = babbler(folder / "m.gguf", edit=add_noise, **variant)
    genai().LLMPipeline(path, "CPU", enable_save_ov_model=True)
    path.unlink()
    return folder


def quantized(kind, tensor="blk.0.attn_q.weight"):
    """An `edit` that gives one tensor another type, in a file that calls itself Q4_K_M."""

    def edit(file):
        kind_number = gguf.GGMLQuantizationType[kind]
        values = file.tensors[0].pop(tensor).tensor.astype(np.float32)
        file.add_tensor(tensor, gguf.quantize(values, kind_number), raw_dtype=kind_number)
        del file.kv_data[0]["general.file_type"]
        file.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_K_M)

    return edit


def stutterer(path):
    """It says "ab" for ever. Its weights are so plain that it compresses to almost nothing."""
    tokens = [*BYTES, b"ab", START, END]
    embedding, output = np.ones((len(tokens), 64)), np.zeros((len(tokens), 64))
    output[tokens.index(b"ab")] = 1
    return _write(path, tokens, embedding, output, np.random.default_rng(0), 0, 256, CHATML)


def parrot(path, scripts, template, context=4096, special=()):
    """After a prompt that ends in `[name]`, it says `scripts[name]` piece by piece, and stops.

    A piece is text or bytes, and becomes a token of its own. A special one may occur once.
    """
    tokens = [*BYTES, b"ab", START, END, *MARKERS, *special]
    follows = {}
    for name, pieces in scripts.items():
        tokens.append(f"[{name}]")
        last = len(tokens) - 1
        for piece in pieces:
            if piece in (*MARKERS, START, *special):
                token = tokens.index(piece)
            else:
                tokens.append(piece.encode() if isinstance(piece, str) else piece)
                token = len(tokens) - 1
            assert last not in follows
            follows[last], last = token, token
    random = np.random.default_rng(0)
    embedding = random.normal(0, 1, (len(tokens), 256))
    embedding[:, 0] = 4  # Shared by all, so that the end token is everyone's second choice.
    output = np.zeros_like(embedding)
    output[tokens.index(END), 0] = 40
    for token, following in follows.items():
        output[following, 1:] += embedding[token, 1:]
    return _write(path, tokens, embedding, output, random, 1e-4, context, template)


def _write(
    path,
    tokens,
    embedding,
    output,
    random,
    scale,
    context,
    template,
    architecture="llama",
    edit=None,
):
    """A token given as text is a special one; bytes are ordinary."""
    width = embedding.shape[1]
    file = gguf.GGUFWriter(path, architecture)
    file.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    file.add_context_length(context)
    file.add_embedding_length(width)
    file.add_block_count(1)
    file.add_feed_forward_length(64)
    file.add_head_count(2)
    file.add_head_count_kv(2)
    file.add_rope_dimension_count(width // 2)
    file.add_rope_freq_base(10_000)
    file.add_layer_norm_rms_eps(1e-5)
    file.add_tokenizer_model("gpt2")
    file.add_tokenizer_pre("smollm")
    file.add_token_list(
        [t if isinstance(t, str) else "".join(_LETTERS[byte] for byte in t) for t in tokens]
    )
    file.add_token_types([_type(token) for token in tokens])
    file.add_token_merges(["a b"])
    file.add_bos_token_id(tokens.index(START))
    file.add_eos_token_id(tokens.index(END))
    if template:
        file.add_chat_template(template)

    file.add_tensor("token_embd.weight", embedding.astype(np.float16))
    file.add_tensor("output.weight", output.astype(np.float16))
    for norm in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        file.add_tensor(f"{norm}.weight", np.ones(width, np.float32))
    shapes = dict.fromkeys(("attn_q", "attn_k", "attn_v", "attn_output"), (width, width))
    shapes |= {"ffn_gate": (64, width), "ffn_up": (64, width), "ffn_down": (width, 64)}
    for name, shape in shapes.items():
        file.add_tensor(f"blk.0.{name}.weight", random.normal(0, scale, shape).astype(np.float16))
    if edit:
        edit(file)
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()
    return path


def _type(token):
    if isinstance(token, bytes):
        return gguf.TokenType.NORMAL
    return gguf.TokenType.USER_DEFINED if token in MARKERS else gguf.TokenType.CONTROL
