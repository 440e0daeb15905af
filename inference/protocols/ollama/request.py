"""The bodies of /api/chat and /api/generate."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from inference.dataplane.chat.request import ChatRequest, Conversation, SamplingOptions
from inference.dataplane.chat.tools import ANY_OBJECT
from inference.engine.errors import BadRequest
from inference.engine.text.types import Json
from inference.protocols import bodies
from inference.protocols.chat_messages import Call, Message, Part, Tool, for_template
from inference.protocols.sampling import Fraction, Penalty, Stop


class _Options(bodies.Body, kw_only=True):
    # These tell Ollama how to load a model. Here, the model's settings do that.
    SILENTLY_IGNORED = frozenset(
        {"num_ctx", "num_batch", "num_gpu", "main_gpu", "num_thread", "num_keep", "numa"}
        | {"low_vram", "f16_kv", "use_mmap", "use_mlock"}
    )

    num_predict: Annotated[int, Meta(ge=-2, le=2**31)] = -1
    temperature: Annotated[float, Meta(ge=0, le=100)] | None = None
    top_p: Fraction | None = None
    top_k: Annotated[int, Meta(ge=-1, le=2**31)] | None = None
    min_p: Fraction | None = None
    repeat_penalty: Annotated[float, Meta(ge=0, le=100)] | None = None
    frequency_penalty: Penalty | None = None
    presence_penalty: Penalty | None = None
    seed: Annotated[int, Meta(ge=-1, le=2**63 - 1)] = -1
    stop: Annotated[list[Stop], Meta(max_length=32)] = []


class GeneratingBody(bodies.Body, kw_only=True):
    SILENTLY_IGNORED = frozenset({"keep_alive"})
    UNSUPPORTED = {
        "logprobs": ((False,), "Use /v1/chat/completions."),
        "top_logprobs": ((0,), "Use /v1/chat/completions."),
        "suffix": (("",), ""),
        "template": (("",), "Set chat_template on the model, or send a raw prompt."),
        "context": (([],), "Use /api/chat, and send the earlier messages."),
    }

    options: Json = {}
    format: Literal["", "json"] | Json = ""
    think: bool | str | None = None
    stream: bool = True

    def sampling(self, ignored: list[str]) -> SamplingOptions:
        given = _Options.of(self.options, ignored)
        same = ("temperature", "top_p", "top_k", "min_p", "frequency_penalty", "presence_penalty")
        return SamplingOptions.of(
            "num_predict",
            max_tokens=given.num_predict if given.num_predict > 0 else None,
            repetition_penalty=given.repeat_penalty or None,
            seed=None if given.seed < 0 else given.seed,
            stop=[each for each in given.stop if each],
            **{name: getattr(given, name) for name in same},
        )

    def conversation(self, chat: list[Message], tools: list[Json]) -> Conversation:
        messages, images = for_template(chat)
        return Conversation(
            messages=messages,
            images=images,
            tools=tools,
            schema=self.format
            if isinstance(self.format, dict)
            else (self.format and ANY_OBJECT) or None,
            reasoning_effort=self.think if isinstance(self.think, str) else "",
            thinking=self.think if isinstance(self.think, bool) else None,
        )


class _Message(msgspec.Struct):
    role: Literal["system", "user", "assistant", "tool"]
    content: str | None = None
    thinking: str | None = None
    images: list[str] | None = None
    tool_calls: list[Call] | None = None
    tool_name: str | None = None
    tool_call_id: str | None = None


class ChatBody(GeneratingBody, kw_only=True):
    messages: Annotated[list[_Message], Meta(max_length=10_000)] = []
    tools: Annotated[list[Json], Meta(max_length=512)] = []

    def request(self, ignored: list[str]) -> ChatRequest:
        bodies.convert(self.tools, list[Tool], "tools")
        chat = [
            Message(
                each.role,
                _content(each.content or "", each.images or []),
                name=each.tool_name,
                reasoning_content=each.thinking,
                tool_calls=each.tool_calls,
                tool_call_id=each.tool_call_id,
            )
            for each in self.messages
        ]
        return ChatRequest(self.conversation(chat, self.tools), self.sampling(ignored))


class GenerateBody(GeneratingBody, kw_only=True):
    prompt: str = ""
    system: str = ""
    images: list[str] = []
    raw: bool = False

    def request(self, ignored: list[str], *, has_template: bool) -> ChatRequest:
        if has_template and not self.raw:
            chat = [Message("system", self.system)] if self.system else []
            chat.append(Message("user", _content(self.prompt, self.images)))
            return ChatRequest(self.conversation(chat, []), self.sampling(ignored))
        for name in ("system", "images", "format"):
            if getattr(self, name):
                raise BadRequest(
                    f"'{name}' needs a chat template, and a prompt that is not raw.", name
                )
        return ChatRequest([self.prompt], self.sampling(ignored))


def _content(text: str, images: list[str]) -> list[Part | str]:
    return [*(Part("image_url", image_url=image) for image in images), text]
