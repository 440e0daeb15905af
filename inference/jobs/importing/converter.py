"""The process in which an import job turns safetensors into OpenVINO's format.

The converter reads a copy of the files without code or pickles. The hub and transformers' loader
of remote code are switched off, so nothing that came with the model can run.
"""

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any, NoReturn

from inference.engine.runtime import explain  # First, since it switches telemetry off.
from inference.jobs.importing import vision_export
from inference.jobs.importing.convert_extra import version_advice
from inference.jobs.importing.packing import pack
from inference.jobs.messages import Conversion, Message
from inference.jobs.reporting import Report, serve
from registry.errors import Rejected
from registry.importers import checkpoints, clean_copy, text_files

_NEVER_RUN = "Code that comes with a model is never run; export it yourself, and upload the result."
# Weights for masked input, which only training uses. Fine-tuned models often leave them out.
_TRAINING_ONLY = ("masked_spec_embed", "mask_token")
# The ends of the names of transformers' loaders, for tasks that no architecture's name tells.
_HEADS = {
    checkpoints.WHISPER_TASK: "ForSpeechSeq2Seq",
    checkpoints.VISION_CHAT_TASK: "ForImageTextToText",
    checkpoints.IMAGE_FEATURES_TASK: "Model",
}


def convert(request: Conversion, report: Report) -> Message:
    clean, output = Path(request.scratch, "clean"), Path(request.scratch, "converted")
    names = clean_copy.make(Path(request.folder), clean)
    (empty := Path(request.scratch, "empty")).mkdir()
    os.chdir(empty)  # So that a relative path in the model's files finds nothing.
    config = checkpoints.read_config(clean / "config.json")
    modules = (clean / "modules.json").read_text("utf-8") if "modules.json" in names else ""
    task = checkpoints.require_task(config, modules)
    weights = request.weight_format or (
        "int8" if task in (checkpoints.GENERATION_TASK, checkpoints.VISION_CHAT_TASK) else "fp16"
    )

    report(Message(step=f"Converting to OpenVINO with {weights} weights"))
    os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HOME": request.scratch, "TMPDIR": request.scratch}
    try:
        _forbid_remote_code()
        output.mkdir()
        if task == checkpoints.TIMM_TASK:
            vision_export.export_timm(config, clean, output, weights)
        elif task in (checkpoints.DETECTION_TASK, checkpoints.IMAGE_FEATURES_TASK):
            vision_export.export_transformers(
                _load_known_model(clean, config, task), task, clean, output, weights
            )
        else:
            _export_with_optimum(clean, config, task, output, weights)
    except Rejected:
        raise
    except Exception as error:
        reason = explain(error).replace(f"{clean}/", "").replace(str(clean), "the model")
        message = f"The model could not be converted: {reason.rstrip('.')}."
        raise Rejected(f"{message} {version_advice()}".rstrip()) from None

    # The export leaves sentence-transformers' files out, and builds tokenizer.json anew from its
    # class, which may split text differently.
    for name in filter(text_files.is_side_file, names):
        if name == "tokenizer.json" or not (output / name).exists():
            (output / name).parent.mkdir(exist_ok=True)
            shutil.copyfile(clean / name, output / name)
    return pack(output, request.max_bytes, report)


def _export_with_optimum(
    clean: Path, config: dict[str, Any], task: str, output: Path, weights: str
) -> None:
    from optimum.commands.optimum_cli import main

    _load_known_model(clean, config, task)
    sys.argv = ["optimum-cli", "export", "openvino", "--model", str(clean), "--task", task]
    # Not sentence-transformers: that library imports whatever modules.json names.
    sys.argv += ["--library", "transformers", "--weight-format", weights, str(output)]
    if weights == "int4":  # A small model's width may be no multiple of the usual group.
        sys.argv += ["--group-size-fallback", "adjust"]
    main()
    # transformers 5 saves the image processor inside another file, where GenAI does not look.
    inside, wanted = output / "processor_config.json", output / "preprocessor_config.json"
    if task == checkpoints.VISION_CHAT_TASK and inside.exists() and not wanted.exists():
        wanted.write_text(
            json.dumps(checkpoints.read_config(inside).get("image_processor", {})), "utf-8"
        )


def _forbid_remote_code() -> None:
    """For some models, optimum would by default run remote code that their config points to."""
    from transformers import dynamic_module_utils

    def refuse(*_: object, **__: object) -> NoReturn:
        raise Rejected(f"The model needs code of its own. {_NEVER_RUN}")

    for loader in ("get_cached_module_file", "get_class_in_module"):
        getattr(dynamic_module_utils, loader)  # Fails if transformers has renamed the function.
        setattr(dynamic_module_utils, loader, refuse)


def _load_known_model(folder: Path, config: dict[str, Any], task: str) -> Any:
    """Without its checks, transformers would silently fill missing weights with random values."""
    import transformers

    family = str(config.get("export_model_type") or config.get("model_type"))
    if family != config.get("model_type") or family not in transformers.CONFIG_MAPPING:
        raise Rejected(f"transformers does not know the model type '{family[:100]}'. {_NEVER_RUN}")
    head = _HEADS.get(task) or next(end for end, its in checkpoints.TASKS.items() if its == task)
    loader = getattr(transformers, f"AutoModel{head.removesuffix('Model')}")
    if (name := checkpoints.architecture(config)).endswith("VisionModelWithProjection"):
        loader = getattr(transformers, name)  # No automatic class keeps the projection.
    model, found = loader.from_pretrained(folder, trust_remote_code=False, output_loading_info=True)
    # Sentence encoders are saved without BERT's pooler, whose output nothing here uses.
    unused = ("pooler.",) if task == checkpoints.TASKS["Model"] else ()
    needed = (name for name in found["missing_keys"] if not name.endswith(_TRAINING_ONLY))
    if missing := sorted(name for name in needed if not name.startswith(unused)):
        raise Rejected(
            f"The files lack {len(missing)} of the weights of a {family} model, such as "
            f"'{missing[0]}'. It may be a variant with code of its own. {_NEVER_RUN}"
        )
    return model


if __name__ == "__main__":
    serve(Conversion, convert)
