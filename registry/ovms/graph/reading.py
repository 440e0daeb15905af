"""Reads a graph.pbtxt that wraps one model."""

from typing import Any, NamedTuple

from registry.contract import kinds, serving
from registry.contract.validation import check_settings
from registry.errors import BadSetting, Rejected
from registry.ovms.graph.options import CALCULATORS, CEILINGS, IGNORED, REFUSED, RENAMED, USUAL
from registry.ovms.graph.properties import read_properties

_PIPELINE = "a pipeline with Python custom nodes (docs/pipelines.md)"
_TWO_MODELS = (
    "is the older form, with the tokenizer as a second model. Use {}OV, with a models_path that "
    "names the model's folder as `optimum-cli export openvino` writes it."
)
_ALTERNATIVES = {
    "EmbeddingsCalculator": _TWO_MODELS.format("EmbeddingsCalculator"),
    "RerankCalculator": _TWO_MODELS.format("RerankCalculator"),
    "PythonExecutorCalculator": f"cannot be run. Move its code into {_PIPELINE}.",
}


class Graph(NamedTuple):
    models_path: str  # As written.
    settings: dict[str, Any]  # Fields of `serving.Settings`.
    warnings: list[str]


def read_graph(text: str) -> Graph:
    from registry.ovms.graph import pbtxt  # It imports protobuf, which few servers need.

    name = _single_calculator(pbtxt.calculators(text))
    calculator = CALCULATORS[name]
    options = pbtxt.options(text, calculator)
    if not (path := options.pop("models_path", "")):
        raise Rejected(
            f'The graph\'s {name} has no models_path. Add models_path: "./" to its '
            f"{calculator.message}."
        )
    if "\0" in path:
        raise Rejected("The graph's models_path holds a NUL character, which no path can.")
    properties = options.pop("plugin_config", "")
    if plain := options.get("pipeline_type") in ("LM", "VLM"):
        del options["pipeline_type"]
    warnings: list[str] = []
    settings = calculator.defaults | _settings(options, warnings)
    settings |= read_properties(properties, settings.get("target_device", "CPU"), warnings)
    if plain:
        chosen = settings.get("plugin_config", {})
        settings["plugin_config"] = chosen | {serving.ATTENTION_BACKEND: "SDPA"}
    if settings.get("cache_size") and settings.pop("prompt_lookup", False):
        warnings.append("The graph's prompt_lookup is ignored: it needs a cache_size of 0.")
    if settings["kind"] == kinds.EMBEDDING and "pooling" not in settings:
        warnings.append(
            "The graph sets no pooling, so it is read from the model's 1_Pooling/config.json, or "
            "else is CLS. OVMS before 2026.3 always took CLS: to match it, add pooling: CLS."
        )
    try:
        # The device is checked with its entry, once spellings such as MULTI: are translated.
        others = {name: value for name, value in settings.items() if name != "target_device"}
        check_settings(serving.Settings(**others), from_file=True)
    except BadSetting as error:
        option = next((key for key in options if RENAMED.get(key) == error.field), error.field)
        raise Rejected(f"The graph's {option} cannot be used. {error}") from None
    return Graph(path, settings, warnings)


def _single_calculator(names: list[str]) -> str:
    if len(names) == 1 and names[0] in CALCULATORS:
        return names[0]
    if not names:
        raise Rejected("The graph has no node. If it is still being copied, wait for that to end.")
    for name in names:
        if name in _ALTERNATIVES:
            raise Rejected(f"The graph's {name} {_ALTERNATIVES[name]}")
    found = ", ".join(name or "a node with no calculator" for name in names)[:300]
    raise Rejected(
        f"MediaPipe graphs cannot be run, and this one has {found}. Only a graph of one node is "
        f"served, if that is one of {', '.join(CALCULATORS)}. List each model's own folder in "
        f"model_config_list, and join them in {_PIPELINE}."
    )


def _settings(options: dict[str, Any], warnings: list[str]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name, value in options.items():
        if value == "" or value in USUAL.get(name, ()):
            continue
        if name in REFUSED:
            shown = f"{name} {value}" if isinstance(value, str) else name
            raise Rejected(f"The graph's {shown} is not supported. {REFUSED[name]}")
        if name in IGNORED:
            warnings.append(f"The graph's {name} is ignored: {IGNORED[name]}.")
        elif name.endswith("_parser"):
            settings |= _parsers(name, value)
        elif name in CEILINGS:
            settings[name] = min(value, CEILINGS[name])
        else:
            settings[RENAMED.get(name, name)] = value
    return settings


def _parsers(option: str, value: str) -> dict[str, str]:
    # In older OVMS releases, this one option chose both parsers.
    if option == "response_parser" and value == "qwen3":
        return {"tool_parser": "hermes3", "reasoning_parser": "qwen3"}
    known: tuple[str, ...]
    if option == "reasoning_parser":
        field, known = option, serving.REASONING_PARSERS
        otherwise = "leave the reasoning in the answer's content"
    else:
        field, known = "tool_parser", serving.TOOL_PARSERS
        otherwise = "have tools described to the model in a format that can be parsed"
    if value not in known:
        raise Rejected(
            f"The graph's {option} '{value}' is not supported. Choose one of {', '.join(known)}, "
            f"or remove the option to {otherwise}."
        )
    return {field: value}
