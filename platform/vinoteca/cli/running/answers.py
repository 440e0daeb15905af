"""One answer from a model that does not chat: which route to call, and how to print its reply."""

import base64
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from registry.contract import kinds
from vinoteca.cli import output
from vinoteca.cli.client import Json, Refused
from vinoteca.cli.client.remote import RemoteClient
from vinoteca.cli.running.finding import Found
from vinoteca.cli.running.inputs import Inputs, encoded

Ask = Callable[[RemoteClient], None]

_TAKE_TENSORS = (kinds.TENSOR, kinds.PIPELINE)
# By kind: a file's suffix, and the route's name for that format.
FILE_FORMATS = {
    kinds.SPEECH: {name: name for name in ("mp3", "wav", "flac", "opus", "aac", "pcm")},
    kinds.IMAGE_GENERATION: {"png": "png", "jpg": "jpeg", "jpeg": "jpeg", "webp": "webp"},
}


def prepare(model: Found, inputs: Inputs, parameters: Json, file: Path | None) -> Ask:
    if len(inputs.files) + bool(inputs.texts) > 1:
        raise click.UsageError(f"Give '{model.name}' one text or one file at a time.")
    if model.kind in FILE_FORMATS:
        return _prepare_file(model, inputs, parameters, file)
    if model.kind == kinds.RERANK:
        query, documents = _first_and_rest(inputs, "a query, and then the texts to rank")
        return partial(_rerank, parameters | {"model": model.reference, "query": query}, documents)
    given: object = encoded(inputs.files[0]) if inputs.files else inputs.text
    if model.task == "question-answering":
        question, context = _first_and_rest(inputs, "a question, and then the text to search")
        given = {"question": question, "context": "\n\n".join(context)}
    elif model.kind == kinds.TRANSCRIPTION and not inputs.files:
        raise click.UsageError(f"'{model.name}' takes a recording. There is no such file.")
    elif tensors := _tensor_request(model, inputs.text):
        return lambda server: _print(server.call(*tensors))
    return partial(_task, model, {"inputs": given, "parameters": parameters}, bool(inputs.files))


def _first_and_rest(inputs: Inputs, what: str) -> tuple[str, list[str]]:
    if len(inputs.texts) < 2:
        raise click.UsageError(f"Give {what}, each in quotes or as a file.")
    return inputs.texts[0], inputs.texts[1:]


def _tensor_request(model: Found, text: str) -> tuple[str, Json] | None:
    """JSON is rows, inputs by name, or a whole request of KServe's or TF-Serving's form."""
    if model.task or model.kind not in _TAKE_TENSORS or not text.startswith(("[", "{")):
        return None
    try:
        given = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if isinstance(given, list):
        given = {"instances": given}
    elif not given.keys() & {"instances", "inputs"}:
        given = {"inputs": given}
    elif isinstance(listed := given.get("inputs"), list) and any(
        isinstance(each, dict) and "datatype" in each for each in listed
    ):
        return f"{model.route('v2')}/infer", given
    return f"{model.route('v1', 'labels')}:predict", given


def _task(model: Found, body: Json, is_file: bool, server: RemoteClient) -> None:
    try:
        reply = server.call(f"/v1/tasks/{quote(model.reference)}", body)
    except Refused as error:
        if error.code != "wrong_model_kind" or model.kind not in _TAKE_TENSORS:
            raise
        if not is_file:
            error.args = (f"'{model.name}' takes tensors. Give them as JSON, such as '[[1, 2]]'.",)
            raise
        rows = {"instances": [{"b64": body["inputs"]}]}
        reply = server.call(f"{model.route('v1', 'labels')}:predict", rows)
    _print(reply)


def _rerank(fields: Json, documents: list[str], server: RemoteClient) -> None:
    output.result(reply := server.call("/v1/rerank", fields | {"documents": documents}))
    rows = ((f"{r['relevance_score']:.3f}", documents[r["index"]][:200]) for r in reply["results"])
    output.table(("SCORE", "TEXT"), rows)


def _prepare_file(model: Found, inputs: Inputs, parameters: Json, file: Path | None) -> Ask:
    formats = FILE_FORMATS[model.kind]
    if not (file and (format := formats.get(file.suffix[1:].lower())) and inputs.text):
        suffixes = ", ".join(f".{suffix}" for suffix in formats)
        raise click.UsageError(f"Give a text, and --output with a file that ends in {suffixes}.")
    fields = parameters | {"model": model.reference}

    def ask(server: RemoteClient) -> None:
        with output.Steps() as steps:
            steps.show(f"Making {file.name}", log=False)
            if model.kind == kinds.SPEECH:
                body = fields | {"input": inputs.text, "response_format": format}
                with server.post_json("/v1/audio/speech", body) as reply:
                    content = reply.content()
            else:
                body = fields | {"prompt": inputs.text, "output_format": format, "n": 1}
                image = server.call("/v1/images/generations", body)["data"][0]
                content = base64.b64decode(image["b64_json"])
        file.write_bytes(content)
        output.say(f"Wrote {file}.")
        output.result({"model": model.reference, "file": str(file), "size": len(content)})

    return ask


def _print(reply: Any) -> None:
    if output.as_json():
        output.result(reply)
        return
    if isinstance(reply, list) and len(reply) == 1 and isinstance(reply[0], list):
        reply = reply[0]  # Even one text gets a list of lists.
    if isinstance(reply, dict) and reply.keys() & {"text", "answer"}:
        output.say(reply["text" if "text" in reply else "answer"].strip())
    elif reply == []:
        output.note("Nothing was found.")
    elif isinstance(reply, list) and all(isinstance(e, dict) and "score" in e for e in reply):
        keys = [key for key in reply[0] if key != "score"]
        rows = ((f"{each['score']:.3f}", *(_cell(each[key]) for key in keys)) for each in reply)
        output.table(("SCORE", *(key.upper().replace("_", " ") for key in keys)), rows)
    else:
        output.say(json.dumps(reply, ensure_ascii=False))


def _cell(value: object) -> object:
    return ",".join(map(str, value.values())) if isinstance(value, dict) else value
