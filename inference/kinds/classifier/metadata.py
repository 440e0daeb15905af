"""Decides from a model's files and its graph what it classifies, and how."""

from inference.engine.datatypes import FLOATS
from inference.engine.errors import LoadError
from inference.engine.labels import read_labels
from inference.engine.media.recipes import read_recipe, takes_images
from inference.engine.side_files import SideFiles
from inference.engine.text.token_inputs import context_length, takes_tokens
from registry.contract.classifier_metadata import Activation, ClassifierMetadata
from registry.contract.specs import ModelInfo, Signature, Source, TensorSpec


def read_metadata(
    source: Source, info: ModelInfo, probabilities: frozenset[str]
) -> tuple[ClassifierMetadata, str]:
    """Also returns a warning, which may be empty."""
    files, signature = SideFiles(source), info.signature
    labels, origin = read_labels(files)
    output = _output(signature, len(labels), origin)
    recipe, length, warning = None, 0, ""
    if takes_tokens(signature):
        length = context_length(files, {}, signature, source.settings.context_length)
    elif takes_images(signature):
        recipe, warning = read_recipe(files, info, source.settings)
    else:
        raise LoadError(
            f"It takes {_listed(signature.inputs)}. A classifier takes one batch of images, with "
            "four axes, or input_ids and attention_mask."
        )
    metadata = ClassifierMetadata(
        takes="images" if recipe else "texts",
        labels=labels,
        inputs=tuple(spec.name for spec in signature.inputs),
        output=output,
        activation="none"
        if output in probabilities
        else _activation(files, len(labels), not recipe),
        recipe=recipe,
        context_length=length,
    )
    return metadata, warning


def padded_length(signature: Signature, source: Source) -> int:
    """0 without a padding token, since such a model may read its answer off the last position."""
    files = SideFiles(source)
    pads = files.json("config.json").get("pad_token_id") is not None
    if pads and files.find("tokenizer.json") and read_labels(files)[0]:
        return context_length(files, {}, signature, source.settings.context_length)
    return 0


def _output(signature: Signature, count: int, origin: str) -> str:
    fitting = [spec.name for spec in signature.outputs if _holds(spec, count)]
    if not fitting:
        longer = any(_holds(spec, count + 1) for spec in signature.outputs)
        raise LoadError(
            f"'{origin}' has {count} label{'s' * (count != 1)}, but it gives "
            f"{_listed(signature.outputs)}. One output must have a floating-point number for each "
            "label." + longer * " Some models count 'background' as their first label."
        )
    return "logits" if "logits" in fitting else fitting[0]


def _holds(output: TensorSpec, count: int) -> bool:
    """Whether the output has `count` values for each row. Older networks give [batch, labels, 1,
    1]. Dynamic sizes are checked when the model runs."""
    if output.datatype not in FLOATS:
        return False
    if output.shape is None:
        return True
    axes = [axis for axis in output.shape[1:] if axis != (1, 1)]
    return len(axes) == 1 and axes[0].allows(count) if axes else count == 1


def _activation(files: SideFiles, count: int, texts: bool) -> Activation:
    """As transformers' pipelines choose it."""
    problem = files.json("config.json").get("problem_type")
    if texts and problem == "regression":
        return "none"
    return "sigmoid" if count == 1 or problem == "multi_label_classification" else "softmax"


def _listed(specs: tuple[TensorSpec, ...]) -> str:
    return ", ".join(f"'{s.name}' {s.datatype} {s.shape_text}" for s in specs[:8]) or "nothing"
