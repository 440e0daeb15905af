"""Tiny real folders for OpenVINO GenAI's pipelines of speech and images, built without PyTorch."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from inference.engine.runtime import genai, ops, ov
from tests import language_models
from tests.encoders import write_json
from tests.models import build, parameter

IMAGE_TOKENS = 4
# As LLaVA's, it reads only lists of parts.
PARTS_TEMPLATE = (
    "{% for message in messages %}{% for part in message.content if part.text %}{{ part.text }}"
    "{% endfor %}\n{% endfor %}>"
)
_WORDS = [b" red", b" white", b" wine", b" Red", b" White", b"!!"]
_MARKS = ["<|start|>", "<|en|>", "<|de|>", "<|translate|>", "<|transcribe|>", "<|prev|>", "<|no|>"]
_TOKENS = [
    *language_models.BYTES,
    b"ab",
    "<image>",
    *_WORDS,
    language_models.END,
    language_models.START,
    *_MARKS,
]


def language_model(folder):
    """A random model with its converted tokenizer. The other models borrow that tokenizer."""
    with tempfile.TemporaryDirectory() as scratch:
        gguf = language_models.babbler(Path(scratch, "model.gguf"), tokens=_TOKENS)
        genai().LLMPipeline(gguf, "CPU", enable_save_ov_model=True)
        return shutil.copytree(scratch, folder, ignore=shutil.ignore_patterns("*.gguf"))


def whisper(folder, base):
    """It hears " red wine" in a low tone and " white wine" in a high one. With timestamps, it
    hears " Red!!" or " White!!" in the first two seconds."""
    _copy_tokenizer(base, folder)
    features = parameter("input_features", [-1, 80, 3000])
    bands = ops.reduce_max(features, np.int64([2]))
    is_high = ops.matmul(bands, np.float32([-1] * 40 + [1] * 40).reshape(80, 1), False, False)
    hidden = ops.unsqueeze(ops.sign(is_high), np.int64(2))
    _save(folder / "openvino_encoder_model.xml", build([features], last_hidden_state=hidden))

    number, zero = _TOKENS.index, len(_TOKENS)  # The timestamps follow the last token.
    end, two_seconds = number(language_models.END), zero + 100
    table, pitch = (
        np.zeros((zero + 101, zero + 1501), np.float32),
        np.zeros(zero + 1501, np.float32),
    )
    following = {
        number("<|start|>"): [number("<|de|>")],
        number("<|no|>"): [number(b" red"), number(b" white")],
        **dict.fromkeys(map(number, (b" red", b" white")), (number(b" wine"),)),
        **dict.fromkeys(map(number, ("<|translate|>", "<|transcribe|>")), (zero,)),
        zero: [number(b" Red"), number(b" White")],
        **dict.fromkeys(map(number, (b" Red", b" White")), (number(b"!!"),)),
        number(b"!!"): [two_seconds],
        **dict.fromkeys((number(b" wine"), two_seconds), (end,)),
    }
    for token, choices in following.items():
        table[token, list(choices)] = 50
    pitch[[number(b" white"), number(b" White")]] = 10
    ids, beams = parameter("input_ids", [-1, -1], "INT64"), parameter("beam_idx", [-1], "INT32")
    heard = parameter("encoder_hidden_states", [-1, 1, 1])
    logits = ops.add(ops.gather(ops.constant(table), ids, np.int64(0)), ops.multiply(heard, pitch))
    _save(folder / "openvino_decoder_model.xml", build([ids, heard, beams], logits=logits))

    write_json(folder / "config.json", {"model_type": "whisper", "max_target_positions": 64})
    write_json(folder / "preprocessor_config.json", {"feature_size": 80, "sampling_rate": 16_000})
    generation = {
        "decoder_start_token_id": number("<|start|>"),
        "eos_token_id": end,
        "pad_token_id": end,
        "is_multilingual": True,
        "lang_to_id": {mark: number(mark) for mark in ("<|en|>", "<|de|>")},
        "task_to_id": {task: number(f"<|{task}|>") for task in ("transcribe", "translate")},
        "no_timestamps_token_id": number("<|no|>"),
        "prev_sot_token_id": number("<|prev|>"),
        "max_length": 64,
    }
    write_json(folder / "generation_config.json", generation)
    return folder


def speech_t5(folder, base):
    """It gives 160 samples for each token of the text, and their value is the voice's mean."""
    _copy_tokenizer(base, folder)
    ids = parameter("input_ids", [1, -1], "INT64")
    hidden, mask = ops.unsqueeze(ops.convert(ids, np.float32), np.int64(2)), ops.abs(ids)
    _save(
        folder / "openvino_encoder_model.xml",
        build([ids], last_hidden_state=hidden, encoder_attention_mask=mask),
    )
    inputs = [
        frame := parameter("inputs_embeds", [1, 1, 80]),
        voice := parameter("speaker_embeddings", [1, 512]),
        parameter("encoder_hidden_states", [1, -1, 1]),
        parameter("encoder_attention_mask", [1, -1], "INT64"),
        parameter("beam_idx", [1], "INT32"),
    ]
    level = ops.reduce_mean(voice, np.int64([1]), keep_dims=True)
    outputs = {
        "output_sequence_out": ops.abs(frame),
        "spectrum": ops.add(level, np.zeros((1, 2, 80), np.float32)),
        "prob": ops.multiply(level, np.float32(0)),
    }
    _save(folder / "openvino_decoder_model.xml", build(inputs, **outputs))
    raw, spectrogram = (
        parameter(name, [-1, 1, 2, 80]) for name in ("raw_spectrogram", "spectrogram")
    )
    _save(folder / "openvino_postnet.xml", build([raw], postnet_spectrogram=ops.abs(raw)))
    waveform = ops.reshape(spectrogram, np.int64([1, -1]), False)
    _save(folder / "openvino_vocoder.xml", build([spectrogram], waveform=waveform))
    write_json(folder / "config.json", {"architectures": ["SpeechT5ForTextToSpeech"]})
    write_json(folder / "generation_config.json", {"maxlenratio": 2})
    (folder / "voices").mkdir()
    for name, value in {"anna": 0.25, "ben": 0.5}.items():
        np.full(512, value, "<f4").tofile(folder / "voices" / f"{name}.bin")
    return folder


def llava(folder, base):
    """The random language model, for which each row of a 4 by 4 image is a token."""
    _copy_tokenizer(base, folder)
    model = ov.Core().read_model(base / "openvino_model.xml")
    ids = model.input("input_ids").get_node()
    lookup = next(
        node
        for node in model.get_ordered_ops()
        if node.get_type_name() == "Gather" and list(node.get_output_partial_shape(0))[-1:] == [64]
    )
    random = np.random.default_rng(0)
    embeddings = parameter("inputs_embeds", [-1, -1, 64])
    lookup.output(0).replace(embeddings.output(0))
    ids.output(0).replace(
        ops.convert(ops.reduce_max(embeddings, np.int64([2])), np.int64).output(0)
    )
    embeddings.output(0).set_names({"inputs_embeds"})
    kept = [node for node in model.get_parameters() if node.get_name() != ids.get_name()]
    _save(
        folder / "openvino_language_model.xml",
        ov.Model(model.get_results(), model.get_sinks(), [embeddings, *kept]),
    )
    tokens, table = (
        parameter("input", [-1, -1], "INT64"),
        random.normal(size=(len(_TOKENS), 64)).astype("f"),
    )
    _save(
        folder / "openvino_text_embeddings_model.xml",
        build([tokens], inputs_embeds=ops.gather(ops.constant(table), tokens, np.int64(0))),
    )
    pixels = parameter("pixel_values", [1, 3, 4, 4])
    rows = ops.reshape(pixels, np.int64([1, IMAGE_TOKENS, 12]), False)
    features = ops.matmul(rows, random.normal(0, 5, (12, 64)).astype("f"), False, False)
    _save(
        folder / "openvino_vision_embeddings_model.xml", build([pixels], last_hidden_state=features)
    )
    write_json(
        folder / "config.json",
        {"model_type": "llava", "text_config": {"max_position_embeddings": 1024}},
    )
    sizes = {"size": {"shortest_edge": 4}, "crop_size": {"height": 4, "width": 4}}
    write_json(
        folder / "preprocessor_config.json",
        sizes | {"image_mean": [0.5] * 3, "image_std": [0.5] * 3},
    )
    write_json(folder / "tokenizer_config.json", {"chat_template": PARTS_TEMPLATE})
    return folder


def stable_diffusion(folder, base):
    """Its images are 16 by 16 pixels of noise, which depends on the prompt and the seed."""
    _copy_tokenizer(base, folder / "tokenizer")
    ids = parameter("input_ids", [-1, -1], "INT64")
    hidden = ops.unsqueeze(ops.sin(ops.convert(ids, np.float32)), np.int64(2))
    _save(folder / "text_encoder/openvino_model.xml", build([ids], last_hidden_state=hidden))
    sample, text = (
        parameter("sample", [-1, 3, -1, -1]),
        parameter("encoder_hidden_states", [-1, -1, 1]),
    )
    meaning = ops.unsqueeze(ops.reduce_mean(text, np.int64([1]), keep_dims=True), np.int64(3))
    inputs = [sample, parameter("timestep", [-1], "INT64"), text]
    _save(
        folder / "unet/openvino_model.xml",
        build(inputs, out_sample=ops.add(sample, ops.multiply(meaning, np.float32(0.01)))),
    )
    latent = parameter("latent_sample", [-1, 3, -1, -1])
    _save(
        folder / "vae_decoder/openvino_model.xml",
        build([latent], sample=ops.tile(ops.sin(latent), np.int64([1, 1, 2, 2]))),
    )
    parts = {
        "text_encoder": "CLIPTextModel",
        "unet": "UNet2DConditionModel",
        "vae": "AutoencoderKL",
    }
    for name, content in {
        "model_index": {"_class_name": "StableDiffusionPipeline"}
        | {k: ["", v] for k, v in parts.items()},
        "text_encoder/config": {"max_position_embeddings": 77},
        "unet/config": {"in_channels": 3, "sample_size": 8},
        "vae_decoder/config": {"latent_channels": 3, "block_out_channels": [1, 1]},
        "scheduler/scheduler_config": {"_class_name": "DDIMScheduler", "clip_sample": False},
    }.items():
        write_json(folder / f"{name}.json", content)
    return folder


def _copy_tokenizer(base, folder):
    shutil.copytree(base, folder, ignore=shutil.ignore_patterns("openvino_model.*"))


def _save(path, model):
    path.parent.mkdir(exist_ok=True)
    ov.save_model(model, path, compress_to_fp16=False)
