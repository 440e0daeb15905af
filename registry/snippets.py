"""A command that calls a model, ready to paste."""

import json
import math
import shlex
from urllib.parse import quote

from registry.specs import Findings

_MAX_VALUES = 64


def curl_line(base_url: str, name: str, findings: Findings, *, needs_key: bool) -> str:
    """An inference if its data fits on a line or two, and otherwise the model's metadata."""
    url = f"{base_url}/v2/models/{quote(name)}"
    key = ' -H "Authorization: Bearer $VINOTECA_API_KEY"' if needs_key else ""
    shapes = findings.warmup_shapes
    if shapes is None or sum(map(math.prod, shapes)) > _MAX_VALUES:
        return f"curl {shlex.quote(url)}{key}"
    inputs = [
        {
            "name": spec.name,
            "datatype": spec.datatype,
            "shape": shape,
            "data": [{"BYTES": "text", "BOOL": True}.get(spec.datatype, 1)] * math.prod(shape),
        }
        for spec, shape in zip(findings.signature.inputs, shapes, strict=True)
    ]
    body = json.dumps({"inputs": inputs}, separators=(",", ":"))
    return f"curl {shlex.quote(f'{url}/infer')}{key} -d {shlex.quote(body)}"
