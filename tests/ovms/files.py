"""Config files, model repositories and pipelines, as OVMS's users write them."""

import json

from inference.engine.runtime import ov
from registry.ovms.scan import Origin, scan


def put(folder, model, name="model.xml"):
    folder.mkdir(parents=True, exist_ok=True)
    ov.save_model(model, folder / name, compress_to_fp16=False)
    return folder


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)


def config(*models, **lists):
    return {"model_config_list": [{"config": model} for model in models], **lists}


def write(root, *models, **lists):
    (draft := root / "draft").write_text(json.dumps(config(*models, **lists), indent=1))
    return draft.replace(root / "config.json")


def look(root, *models, **lists):
    return scan(Origin(path=str(write(root, *models, **lists))))


def links(**sources):
    """Each is written as node.item."""
    keys = ("node_name", "data_item")
    return [{name: dict(zip(keys, to.split("."), strict=True))} for name, to in sources.items()]


def node(name, model, gives="y", keys=None, **sources):
    callee = {"type": "DL model", "model_name": model}
    if model.startswith("custom "):
        callee = {"type": "custom", "library_name": model.removeprefix("custom ")}
    outputs = [{"data_item": item, "alias": item} for item in gives.split()]
    return {"name": name, **callee, "inputs": links(**sources), "outputs": outputs, **(keys or {})}


def pipeline(*nodes, name="p", takes="x", keys=None, **outputs):
    fields = {"inputs": takes.split(), "nodes": list(nodes), "outputs": links(**outputs)}
    return {"name": name, **fields, **(keys or {})}


def graph(calculator, message, options):
    return (
        f'node {{ calculator: "{calculator}"\n'
        f"  node_options {{ [type.googleapis.com / mediapipe.{message}] {{ {options} }} }} }}"
    )
