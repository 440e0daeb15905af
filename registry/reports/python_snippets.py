"""A Python program that calls a model, ready to paste."""

import json

from registry.contract.serving import EMBEDDING, RERANK
from registry.contract.specs import ModelInfo

_QUESTION = '"What goes well with a dry white wine?"'
_DTYPES = {"BOOL": "bool", "BF16": "ml_dtypes.bfloat16", "BYTES": "object"}


def python_program(base_url: str, name: str, info: ModelInfo, *, needs_key: bool) -> str:
    model = json.dumps(name, ensure_ascii=False)
    if info.generation or info.kind == EMBEDDING:
        key = 'os.environ["VINOTECA_API_KEY"]' if needs_key else '"unused"'
        imports = ["from openai import OpenAI  # pip install openai"]
        body = [
            f'client = OpenAI(base_url="{base_url}/v1", api_key={key})',
            *_openai(model, info),
        ]
    elif info.kind == RERANK or info.classifier:
        imports, body = _plain(base_url, model, info, "headers=headers, " * needs_key)
    else:
        imports, body = _triton(base_url, model, info, ", headers=headers" * needs_key)
    if needs_key and "headers" in "".join(body):
        body.insert(0, 'headers = {"Authorization": "Bearer " + os.environ["VINOTECA_API_KEY"]}')
    return "\n".join([*["import os"] * needs_key, *imports, "", *body, ""])


def _openai(model: str, info: ModelInfo) -> list[str]:
    if not info.generation:
        return [
            f"reply = client.embeddings.create(model={model}, input=[{_QUESTION}])",
            "print(reply.data[0].embedding[:5])",
        ]
    if info.generation.chat_template:
        first = f'messages = [{{"role": "user", "content": {_QUESTION}}}]'
        route, given, text = "chat.completions", "messages=messages", 'delta.content or ""'
    else:
        first = 'prompt = "A dry white wine goes well with"'
        route, given, text = "completions", "prompt=prompt", "text"
    return [
        first,
        f"stream = client.{route}.create(model={model}, {given}, max_tokens=100, stream=True)",
        "for chunk in stream:",
        f'    print(chunk.choices[0].{text}, end="", flush=True)',
    ]


def _plain(url: str, model: str, info: ModelInfo, headers: str) -> tuple[list[str], list[str]]:
    imports, route = ["import httpx  # pip install httpx"], "classify"
    if not info.classifier:
        route, before = (
            "rerank",
            'documents = ["Trains leave every hour.", "Fish suits white wine."]',
        )
        fields = f'"query": {_QUESTION}, "documents": documents'
    elif info.classifier.takes == "texts":
        before, fields = 'texts = ["A lovely, dry white wine."]', '"texts": texts'
    else:
        imports = [
            "import base64",
            "import io",
            *imports,
            "from PIL import Image  # pip install pillow",
        ]
        before = (
            'picture = Image.new("RGB", (224, 224), "darkred")  # Or Image.open("photo.jpg")\n'
            'picture.save(file := io.BytesIO(), "PNG")'
        )
        fields = '"images": [base64.b64encode(file.getvalue()).decode()]'
    return imports, [
        before,
        f'body = {{"model": {model}, {fields}}}',
        f'reply = httpx.post("{url}/v1/{route}", json=body, {headers}timeout=60)',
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
    """A tensor's name is anybody's text. JSON's escapes are Python's too."""
    return json.dumps(text, ensure_ascii=False)
