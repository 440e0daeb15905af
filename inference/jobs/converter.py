"""The process in which an import job turns safetensors into OpenVINO's format, with optimum-intel.

It sees a folder that holds no code and no pickle, and has the hub switched off, so nothing that
came with the model can run.
"""

import os
import shutil
import sys
from codecs import BOM_UTF8
from pathlib import Path

from inference.engine.runtime import explain  # First, since it switches telemetry off.
from inference.jobs.messages import Conversion, Message
from inference.jobs.packing import pack
from inference.jobs.reporting import Report, serve
from registry.errors import Rejected
from registry.importers import checkpoints, text_files
from registry.importers.folder import files_in


def convert(order: Conversion, report: Report) -> Message:
    clean, output = Path(order.scratch, "clean"), Path(order.scratch, "converted")
    names = _copy_harmless(Path(order.folder), clean)
    config = checkpoints.read_config(clean / "config.json")
    modules = (clean / "modules.json").read_text() if "modules.json" in names else ""
    task = checkpoints.require_task(config, modules)
    weights = order.weight_format or ("int8" if task == checkpoints.GENERATION_TASK else "fp16")

    report(Message(step=f"Converting to OpenVINO with {weights} weights"))
    os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HOME": order.scratch, "TMPDIR": order.scratch}
    from optimum.commands.optimum_cli import main
    from transformers import CONFIG_MAPPING

    if (family := str(config.get("model_type"))) not in CONFIG_MAPPING:
        raise Rejected(
            f"transformers does not know the model type '{family[:100]}', and code that comes "
            "with a model is never run. Export the model yourself, and upload the result."
        )
    sys.argv = ["optimum-cli", "export", "openvino", "--model", str(clean), "--task", task]
    # Not sentence-transformers: that library imports whatever modules.json names.
    sys.argv += ["--library", "transformers", "--weight-format", weights, str(output)]
    if weights == "int4":  # A small model's width may be no multiple of the usual group.
        sys.argv += ["--group-size-fallback", "adjust"]
    try:
        main()
    except Exception as error:
        reason = explain(error).replace(f"{clean}/", "").replace(str(clean), "the model")
        raise Rejected(f"optimum-intel could not convert the model: {reason}") from None

    # The export leaves sentence-transformers' files out, and builds tokenizer.json anew from its
    # class, which may split text differently.
    for name in filter(text_files.is_side_file, names):
        if name == "tokenizer.json" or not (output / name).exists():
            (output / name).parent.mkdir(exist_ok=True)
            shutil.copyfile(clean / name, output / name)
    return pack(output, order.max_bytes, report)


def _copy_harmless(folder: Path, clean: Path) -> list[str]:
    names = [path.relative_to(folder).as_posix() for path in files_in(folder)]
    names = [name for name in names if text_files.is_needed_to_convert(name)]
    for name in names:
        (clean / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith((".safetensors", ".model")):
            (clean / name).symlink_to(folder / name)
        else:
            (clean / name).write_bytes((folder / name).read_bytes().removeprefix(BOM_UTF8))
    if (index := "model.safetensors.index.json") in names:
        shards = checkpoints.read_config(clean / index).get("weight_map")
        for shard in shards.values() if isinstance(shards, dict) else ():
            if shard not in names or not shard.endswith(".safetensors"):
                raise Rejected(f"'{index}' names '{str(shard)[:200]}', which did not come with it.")
    elif "model.safetensors" not in names:
        raise Rejected(f"The folder needs model.safetensors, or its parts and {index}.")
    return names


if __name__ == "__main__":
    serve(Conversion, convert)
