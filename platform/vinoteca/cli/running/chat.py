"""A streaming chat with a language model."""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from os.path import expanduser, isfile

import click

from registry.errors import Rejected, Unreachable
from vinoteca.cli import output
from vinoteca.cli.client import Json
from vinoteca.cli.client.remote import RemoteClient
from vinoteca.cli.running.finding import Found
from vinoteca.cli.running.inputs import IMAGE_NAME, Inputs, encoded, read_inputs
from vinoteca.cli.target import Terminated

_HELP = '''/clear    Forget the conversation
/bye      Leave, as Ctrl-D does
"""       Begin and end a message of several lines
Ctrl-C stops an answer. The path of an image in a message attaches it.'''


class Chat:
    def __init__(
        self, server: RemoteClient, model: Found, system: str | None, parameters: Json
    ) -> None:
        self._server = server
        self._fields = parameters | {"model": model.reference, "stream": True}
        self._fields["stream_options"] = {"include_usage": True}
        self._opening = [{"role": "system", "content": system}] if system else []
        self._turns: list[Json] = []

    def clear(self) -> None:
        self._turns = []

    def ask(self, inputs: Inputs) -> None:
        """Prints the answer as it comes. A turn that fails or is interrupted is forgotten."""
        question = {"role": "user", "content": _content(inputs)}
        body = self._fields | {"messages": [*self._opening, *self._turns, question]}
        answer: Json = {"content": "", "reasoning": "", "finish_reason": None, "usage": None}
        try:
            for chunk in self._chunks(body):
                answer["usage"] = chunk.get("usage") or answer["usage"]
                for choice in chunk["choices"][:1]:
                    answer["finish_reason"] = choice["finish_reason"] or answer["finish_reason"]
                    _print_delta(choice["delta"], answer)
        finally:
            if (answer["content"] or answer["reasoning"]) and not output.as_json():
                output.say()
        self._turns += [question, {"role": "assistant", "content": answer["content"]}]
        output.result({"model": body["model"]} | answer)
        if answer["finish_reason"] == "length":
            output.note("The answer was cut off at its limit of tokens.")

    def _chunks(self, body: Json) -> Iterator[Json]:
        with self._server.post_json("/v1/chat/completions", body) as reply:
            if reply.status != 200:
                reply.content()
            unended = b""
            for received in reply.chunks:
                *lines, unended = (unended + received).split(b"\n")
                for data in (line[5:].strip() for line in lines if line.startswith(b"data:")):
                    if data == b"[DONE]":
                        return
                    if error := (chunk := json.loads(data)).get("error"):
                        raise Rejected(error["message"])
                    yield chunk
        raise Unreachable("The server ended the answer before it was complete.")


def converse(chat: Chat) -> None:
    with suppress(ImportError):
        import readline  # noqa: F401 (It gives `input` a history and the editing keys.)
    output.note("Send a message. /? shows the commands, and Ctrl-D leaves.")
    while True:
        try:
            if (message := _read_message()) in ("/bye", "/exit", "/quit"):
                return
            if message == "/clear":
                chat.clear()
                output.note("The conversation is forgotten.")
            elif message.startswith("/") and (message[1:].isalpha() or message == "/?"):
                output.note(_HELP)
            elif message:
                chat.ask(_with_images(message))
                output.note("")
        except EOFError:
            output.note("")
            return
        except Terminated:
            raise
        except KeyboardInterrupt:
            output.note("\nCtrl-D or /bye leaves.")
        except (Rejected, OSError, click.UsageError) as error:
            full = getattr(error, "code", "") == "context_length_exceeded"
            output.note(f"Error: {error}{' /clear starts again.' * full}")


def _read_message() -> str:
    if not (line := _read_line(">>> ").strip()).startswith('"""'):
        return line
    text = line[3:]
    while not text.rstrip().endswith('"""'):
        text += "\n" + _read_line("... ")
    return text.rstrip()[:-3].strip()


def _read_line(prompt: str) -> str:
    if sys.stdout.isatty() and not output.as_json():
        return input(prompt)
    click.echo(prompt, nl=False, err=True)
    return input()


def _with_images(message: str) -> Inputs:
    """A terminal quotes or escapes the path of a file that is dropped on it."""
    try:
        words = shlex.split(message)
    except ValueError:
        words = message.split()
    paths = [expanduser(word) for word in words if IMAGE_NAME.search(word)]  # noqa: PTH111
    found = [path for path in paths if isfile(path)]  # noqa: PTH113
    return Inputs([message], read_inputs(found).files, message)


def _content(inputs: Inputs) -> str | list[Json]:
    if not inputs.files:
        return inputs.text
    # The server tells an image's format from its content.
    urls = (f"data:image/jpeg;base64,{encoded(file)}" for file in inputs.files)
    parts: list[Json] = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return [*parts, {"type": "text", "text": inputs.text or "Describe this image."}]


def _print_delta(delta: Json, answer: Json) -> None:
    """Reasoning goes to stderr, so that a pipe gets only the answer."""
    thought, text = delta.get("reasoning_content") or "", delta.get("content") or ""
    if not output.as_json():
        if thought:
            click.secho(output.plain(thought), dim=True, nl=False, err=True)
        if text and answer["reasoning"] and not answer["content"]:
            output.note("\n")
        output.say(text, end="")
    answer["reasoning"] += thought
    answer["content"] += text
