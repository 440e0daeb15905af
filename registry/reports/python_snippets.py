"""A Python program that calls a model, ready to paste."""

import json
from urllib.parse import quote

from registry.contract import kinds
from registry.contract.kinds import Example
from registry.contract.specs import ModelInfo

_DTYPES = {"BOOL": "bool", "BF16": "ml_dtypes.bfloat16", "BYTES": "object"}


def python_program(base_url: str, name: str, info: ModelInfo, *, needs_key: bool) -> str:
    model = _quoted(name)
    example = kinds.of(info).example(info)
    # Without a key of its own, Hugging Face's client would send the user's token for the hub.
    key = 'os.environ["VINOTECA_API_KEY"]' if needs_key else '"unused"'
    if example and example.route == kinds.TASK_ROUTE:
        imports = [
            *example.imports,
            "from huggingface_hub import InferenceClient  # pip install huggingface_hub",
        ]
        url = base_url + example.route.format(name=quote(name))
        body = [f'client = InferenceClient("{url}", api_key={key})', example.python]
    elif example and example.openai:
        imports = [*example.imports, "from openai import OpenAI  # pip install openai"]
        body = [
            f'client = OpenAI(base_url="{base_url}/v1", api_key={key})',
            example.python.replace("MODEL", model),
        ]
    elif example:
        imports, body = _httpx(base_url, model, example, "headers=headers, " * needs_key)
    else:
        imports, body = _triton(base_url, model, info, ", headers=headers" * needs_key)
    if needs_key and "headers" in "".join(body):
        body.insert(0, 'headers = {"Authorization": "Bearer " + os.environ["VINOTECA_API_KEY"]}')
    return "\n".join([*["import os"] * needs_key, *imports, "", *body, ""])


def _httpx(url: str, model: str, example: Example, headers: str) -> tuple[list[str], list[str]]:
    imports = [*example.imports, "import httpx  # pip install httpx"]
    return sorted(imports, key=lambda line: line.startswith("from")), [
        *example.python.splitlines(),
        f'body = {{"model": {model}, {example.fields or repr(example.body)[1:-1]}}}',
        f'reply = httpx.post("{url}{example.route}", json=body, {headers}timeout=60)',
        "print(reply.raise_for_status().json())",
    ]


def _triton(url: str, model: str, info: ModelInfo, headers: str) -> tuple[list[str], list[str]]:
    scheme, _, address = url.partition("://")
    secure = ", ssl=True" * (scheme == "https")
    imports = [
        "import numpy as np",
        "import tritonclient.http as triton  # pip install 'tritonclient[http]'",
    ]
    body = [f'client = triton.InferenceServerClient("{address}"{secure})', "inputs = ["]
    for spec, shape in zip(info.signature.inputs, info.example_shapes, strict=True):
        dtype = _DTYPES.get(spec.datatype, f"np.{spec.datatype.lower().replace('fp', 'float')}")
        value = '"text"' if spec.datatype == "BYTES" else "1"
        tensor = f'triton.InferInput({_quoted(spec.name)}, {list(shape)}, "{spec.datatype}")'
        body.append(f"    {tensor}.set_data_from_numpy(np.full({list(shape)}, {value}, {dtype})),")
        if spec.datatype == "BF16" and "import ml_dtypes" not in imports:
            imports.insert(0, "import ml_dtypes")
    output = _quoted(info.signature.outputs[0].name)
    return imports, [
        *body,
        "]",
        f"print(client.infer({model}, inputs{headers}).as_numpy({output}))",
    ]


def _quoted(text: str) -> str:
    """A Python string literal. Names may hold any character, and JSON's escapes suit Python."""
    return json.dumps(text, ensure_ascii=False)
