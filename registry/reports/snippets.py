"""A command that calls a model, ready to paste."""

import json
import math
import re
import shlex
from urllib.parse import quote

from registry.contract import kinds
from registry.contract.specs import ModelInfo

_MAX_VALUES = 64


def curl_line(base_url: str, name: str, info: ModelInfo, *, needs_key: bool) -> str:
    if example := kinds.of(info).example(info):
        route = example.route.format(name=quote(name))
    else:
        route = f"/v2/models/{quote(name)}/infer"
    key = ' -H "Authorization: Bearer $VINOTECA_API_KEY"' if needs_key else ""
    unbuffered = "-N " if example and example.body.get("stream") else ""
    line = f"curl {unbuffered}{shlex.quote(base_url + route)}{key}"
    if example:
        return f"{line} {_arguments(example, name)}"
    body, long = _tensor_body(info)
    return f"printf %s {body} |\n  {line} -d @-" if long else f"{line} -d {body}"


def _arguments(example: kinds.Example, name: str) -> str:
    is_task = example.route == kinds.TASK_ROUTE  # Its path names the model.
    if example.upload and is_task:
        return f"--data-binary @{example.upload}"
    if example.upload:
        return f"--form-string {shlex.quote(f'model={name}')} -F file=@{example.upload}"
    body = shlex.quote(_json(example.body if is_task else {"model": name, **example.body}))
    return f"-d {body} -o {example.download}" if example.download else f"-d {body}"


def _tensor_body(info: ModelInfo) -> tuple[str, bool]:
    """The shell-quoted body, and whether it is long. A shell command generates long data."""
    words, long = [], False
    for spec, shape in zip(info.signature.inputs, info.example_shapes, strict=True):
        head = {"name": spec.name, "datatype": spec.datatype, "shape": shape}
        value = _json({"BYTES": "text", "BOOL": True}.get(spec.datatype, 1))
        count = math.prod(shape)
        data = ",".join([value] * count) if count <= _MAX_VALUES else f"\0{value} {count}\0"
        words.append(f'{_json(head)[:-1]},"data":[{data}]}}')
        long |= count > _MAX_VALUES
    quoted = shlex.quote(f'{{"inputs":[{",".join(words)}]}}')
    filler = r"""'"$(yes '\1' | head -n \2 | paste -sd, -)"'"""
    return re.sub(r"\0(\S+) (\d+)\0", filler, quoted), long


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
