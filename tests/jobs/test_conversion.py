"""Uploaded safetensors, and the libraries that convert them."""

import os

import pytest
from safetensors.numpy import load_file, save_file

from tests.classifiers import encoded, noise
from tests.server import Server, tensor


@pytest.fixture
def fine_tuned(tmp_path):
    """A tiny wav2vec2, saved without the weight that only training uses."""
    from transformers import Wav2Vec2Config, Wav2Vec2ForCTC

    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    front = {"conv_dim": [8], "conv_kernel": [10], "conv_stride": [5]}
    folder = tmp_path / "saved"
    Wav2Vec2ForCTC(Wav2Vec2Config(num_hidden_layers=1, **sizes, **front)).save_pretrained(folder)
    weights = load_file(folder / "model.safetensors")
    del weights["wav2vec2.masked_spec_embed"]
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return folder


@pytest.mark.release
def test_a_weight_that_only_training_uses_may_be_missing(fine_tuned, tmp_path):
    with Server(tmp_path / "data") as server:
        server.serve("m", fine_tuned)
        reply = server.infer("m", tensor("input_values", [[0.0] * 100]))
        assert reply.json()["outputs"][0]["shape"] == [1, 19, 32]


@pytest.mark.full
def test_a_failure_with_untested_versions_names_the_ones_that_work(fine_tuned, tmp_path):
    (newer := tmp_path / "newer/transformers-99.0.dist-info").mkdir(parents=True)
    (newer / "METADATA").write_text("Name: transformers\nVersion: 99.0\n")
    newer.with_name("transformers.py").write_text("raise ImportError('it has changed')")
    path = os.pathsep.join(filter(None, [str(newer.parent), os.environ.get("PYTHONPATH")]))
    with Server(tmp_path / "data", PYTHONPATH=path) as server:
        error = server.add("m", fine_tuned)["error"]
    assert "it has changed. The likely cause is that the worker has transformers 99.0." in error
    assert "torch==2.14.1 torchvision==0.29.1 transformers==5.5.4`" in error


@pytest.mark.release
def test_a_vision_language_model_converts_and_answers_as_in_transformers(tmp_path):
    import torch
    import transformers as hf
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

    letters = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "ab", "<s>", "</s>", "<image>"]
    core = Tokenizer(models.BPE({letter: n for n, letter in enumerate(letters)}, [("a", "b")]))
    core.pre_tokenizer, core.decoder = (
        pre_tokenizers.ByteLevel(add_prefix_space=False),
        decoders.ByteLevel(),
    )
    core.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 257)])
    special = {
        "bos_token": "<s>",
        "eos_token": "</s>",
        "extra_special_tokens": {"image_token": "<image>"},
    }
    template = (
        "{{ bos_token }}{% for part in messages[0].content %}"
        "{{ part.text or '<image>\n\n' }}{% endfor %}:"
    )
    processor = hf.LlavaProcessor(
        hf.CLIPImageProcessor(size={"shortest_edge": 28}, crop_size=28),
        hf.PreTrainedTokenizerFast(tokenizer_object=core, **special),
        patch_size=14,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=template,
    )
    sizes = {
        "hidden_size": 64,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
    }
    text = hf.LlamaConfig(
        vocab_size=260, bos_token_id=257, eos_token_id=258, initializer_range=0.2, **sizes
    )
    vision = hf.CLIPVisionConfig(image_size=28, patch_size=14, **sizes)
    torch.manual_seed(0)
    model = hf.LlavaForConditionalGeneration(
        hf.LlavaConfig(vision_config=vision, text_config=text, image_token_index=259)
    )
    for part in (model, processor):
        part.save_pretrained(tmp_path / "saved")

    image, question = noise(28, 28), {"type": "text", "text": "Which wine?"}
    chat = [{"role": "user", "content": [{"type": "image", "image": image}, question]}]
    inputs = processor.apply_chat_template(
        chat, tokenize=True, return_dict=True, return_tensors="pt"
    )
    with torch.no_grad():
        wanted = float(model(**inputs).logits[0, -1].log_softmax(0).max())
    chat[0]["content"][0] = {"type": "image_url", "image_url": {"url": encoded(image)}}
    body = {"model": "m", "messages": chat, "temperature": 0, "max_tokens": 1, "logprobs": True}
    with Server(tmp_path / "data") as server:
        assert (version := server.add("m", tmp_path / "saved", weight_format="fp16"))["serving"], (
            version
        )
        reply = server.http.post("/v1/chat/completions", json=body).json()
    assert reply["usage"]["prompt_tokens"] == inputs["input_ids"].shape[1]
    assert reply["choices"][0]["logprobs"]["content"][0]["logprob"] == pytest.approx(
        wanted, abs=0.1
    )
