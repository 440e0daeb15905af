"""Reads what OpenVINO GenAI does not report: a model's context length, defaults and template."""

import math
from pathlib import Path
from typing import Any, NamedTuple

from inference.engine.errors import LoadError
from inference.engine.genai.opening import reading_properties
from inference.engine.runtime import genai
from inference.engine.side_files import SideFiles
from inference.engine.text.formats import tools
from inference.engine.text.formats.reasoning import REASONING_FORMATS
from inference.kinds.generation import templates, vision
from inference.kinds.generation.gguf.header import read_header
from inference.kinds.generation.gguf.rope import Cap, context_cap
from inference.kinds.generation.vocabulary import Vocabulary
from registry.contract.specs import GenerationMetadata, Source

ASSUMED_CONTEXT = 2048
_CONTEXT_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length", "n_ctx")
_SAMPLING = ("temperature", "top_p", "top_k", "min_p", "repetition_penalty")
_GGUF_SAMPLING = ("temp", "top_p", "top_k", "min_p", "penalty_repeat")
_END_OF_TURN = ("<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end|>", "<end_of_turn>")
_NO_CONTEXT = (
    f"The model's files state no context length, so {ASSUMED_CONTEXT:,} tokens is assumed. Set "
    "context_length to the real one."
)
_UNKNOWN_TOOLS = (
    "The chat template shows tools in a format that is not known here. So tools are described in "
    "the system message instead, and the model may call them badly. If its format is one of "
    "tool_parser's, set that."
)


class _Stated(NamedTuple):
    context_length: int
    stop_token_ids: list[Any]
    defaults: dict[str, Any]
    special_tokens: dict[str, str]
    templates: dict[str, str]  # By name: default, tool_use.
    cap: Cap | None = None  # Set if only part of the stated context works.


def read_metadata(source: Source, vocabulary: Vocabulary) -> tuple[GenerationMetadata, str]:
    """Also returns a warning, which may be empty."""
    path, settings = Path(source.path), source.settings
    stated = _from_gguf(path) if path.suffix == ".gguf" else _from_folder(source)
    if 0 < stated.context_length < settings.context_length:
        raise LoadError(
            f"context_length is {settings.context_length:,}, but the model's own limit is "
            f"{stated.context_length:,} tokens."
        )
    context = settings.context_length or stated.context_length
    if stated.cap:
        context = min(context or stated.cap.tokens, stated.cap.tokens)
    chat = settings.chat_template or stated.templates.get("default", "")
    with_tools = settings.chat_template or stated.templates.get("tool_use", chat)
    native, reads_tools = tools.detect(with_tools), "tools" in templates.variables(with_tools)
    chosen = "" if settings.tool_parser == "none" else settings.tool_parser
    shows_tools = reads_tools and (native or settings.tool_parser)
    tool_format = chosen or (native if shows_tools or native == "smollm2" else "") or "hermes3"
    reasoning_format = _reasoning_format(settings.reasoning_parser, chosen or native)
    thought = REASONING_FORMATS[reasoning_format]

    # Many models name only the end of a document, and would talk on past the end of their turn.
    ends = [stated.special_tokens.get("eos_token"), *(end for end in _END_OF_TURN if end in chat)]
    ends += [*thought.stops, *tools.FORMATS[tool_format].stops]
    special = {n: vocabulary.pieces[n].decode(errors="replace") for n in vocabulary.special}
    stops = {n for n, piece in special.items() if piece in ends}
    stops.update(n for n in stated.stop_token_ids if isinstance(n, int) and n >= 0)
    stops -= {n for n, piece in special.items() if piece == thought.close}  # The answer follows it.
    defaults = {
        k: v for k, v in stated.defaults.items() if isinstance(v, int | float) and math.isfinite(v)
    }
    if settings.max_tokens_limit:
        defaults["max_tokens"] = settings.max_tokens_limit
    sees = vision.is_vision_model(source)
    metadata = GenerationMetadata(
        context_length=context or ASSUMED_CONTEXT,
        stop_token_ids=tuple(sorted(stops)),
        vocabulary_size=len(vocabulary.pieces),
        defaults=defaults,
        special_tokens=stated.special_tokens,
        chat_template=chat,
        tool_template=with_tools if shows_tools else "",
        template_variables=tuple(sorted(templates.variables(chat))),
        tool_format=tool_format,
        reasoning_format=reasoning_format,
        takes_images=sees,
        content_parts=sees and vision.needs_parts(chat, stated.special_tokens),
        thinks=settings.reasoning_parser != "none"
        and (bool(settings.reasoning_parser) or "think>" in chat or thought.close in chat),
    )
    warnings = [
        stated.cap.warning if stated.cap else "" if context else _NO_CONTEXT,
        _UNKNOWN_TOOLS if reads_tools and not shows_tools else "",
    ]
    return metadata, " ".join(filter(None, warnings))


def _reasoning_format(setting: str, tool_format: str) -> str:
    """A family's two formats have the same name."""
    return next(name for name in (setting, tool_format, "qwen3") if name in REASONING_FORMATS)


def _from_gguf(path: Path) -> _Stated:
    whole = read_header(path)
    header = whole.metadata
    tokens = header["tokenizer.ggml.tokens"]
    ids = {n: header.get(f"tokenizer.ggml.{n}_token_id") for n in ("bos", "eos", "eot", "eom")}
    named = {"default": "tokenizer.chat_template", "tool_use": "tokenizer.chat_template.tool_use"}
    return _Stated(
        context_length=header.get(f"{header.get('general.architecture')}.context_length", 0),
        stop_token_ids=[ids["eos"], ids["eot"], ids["eom"]],
        defaults={
            ours: header.get(f"general.sampling.{theirs}")
            for ours, theirs in zip(_SAMPLING, _GGUF_SAMPLING, strict=True)
        },
        special_tokens={
            f"{name}_token": tokens[number]
            for name, number in ids.items()
            if number in range(len(tokens))
        },
        templates={name: header[key] for name, key in named.items() if key in header},
        cap=context_cap(whole),
    )


def _from_folder(source: Source) -> _Stated:
    files = SideFiles(source)
    config, generation = files.json("config.json"), files.json("generation_config.json")
    config |= config.get("text_config") or {}
    tokenizer = files.json("special_tokens_map.json") | files.json("tokenizer_config.json")
    if not tokenizer:
        converted = genai().Tokenizer(Path(source.path).parent, **reading_properties(source))
        tokenizer = {
            "bos_token": converted.get_bos_token(),
            "eos_token": converted.get_eos_token(),
            "chat_template": converted.get_original_chat_template(),
        }

    stated = files.json("chat_template.json").get("chat_template") or tokenizer.get("chat_template")
    if not isinstance(stated, list):
        stated = [{"name": "default", "template": stated}]
    found = [(entry.get("name"), entry.get("template")) for entry in stated]
    found += [
        ("default", files.text("chat_template.jinja")),
        ("tool_use", files.text("additional_chat_templates/tool_use.jinja")),
    ]

    defaults = {name: generation.get(name) for name in _SAMPLING}
    defaults["max_tokens"] = generation.get("max_new_tokens")
    if generation.get("do_sample") is False:
        defaults["temperature"] = 0
    ends = generation.get("eos_token_id", config.get("eos_token_id"))
    return _Stated(
        context_length=next((int(config[key]) for key in _CONTEXT_KEYS if config.get(key)), 0),
        stop_token_ids=ends if isinstance(ends, list) else [ends],
        defaults=defaults,
        special_tokens={
            name: token["content"] if isinstance(token, dict) else token
            for name, token in tokenizer.items()
            if name.endswith("_token") and isinstance(token, str | dict)
        },
        templates={name: template for name, template in found if template},
    )
