"""What the server and a model's child process say to each other."""

from typing import Any

import msgspec

Json = dict[str, Any]


class Sampling(msgspec.Struct, frozen=True, kw_only=True):
    """The defaults are those for a model whose files state none."""

    max_tokens: int | None = None
    min_tokens: int = 0
    n: int = 1
    best_of: int = 1  # More than one asks for beam search.
    length_penalty: float = 1.0
    temperature: float = 1.0
    top_p: float = 1.0
    top_k: int = 40
    min_p: float = 0.0
    repetition_penalty: float = 1.0
    frequency_penalty: float = 0.0
    presence_penalty: float = 0.0
    seed: int | None = None
    stop: tuple[str, ...] = ()
    ignore_eos: bool = False
    include_stop_str_in_output: bool = False
    skip_special_tokens: bool = True
    logprobs: bool = False
    echo: bool = False


class Chat(msgspec.Struct, frozen=True):
    messages: list[Json]
    tools: list[Json] = []
    variables: Json = {}


Prompt = str | list[int] | Chat


class Generate(msgspec.Struct, tag=True):
    """Choice `i` answers prompt `i // sampling.n`."""

    id: int
    prompts: list[Prompt]
    sampling: Sampling
    grammar: Json | None = None


class Tokenize(msgspec.Struct, tag=True):
    id: int
    texts: list[str]
    add_special_tokens: bool


class Cancel(msgspec.Struct, tag=True):
    id: int


class Usage(msgspec.Struct, frozen=True, tag=True):
    """The state of the pipeline after a step."""

    sequences: int = 0
    cache_bytes: int = 0
    used_bytes: int = 0


class Started(msgspec.Struct):
    """The child's first message."""

    error: str = ""
    device: str = ""
    usage: Usage = Usage()
    slots: int = 1  # How many answers it generates at once.


class Accepted(msgspec.Struct, tag=True):
    id: int
    prompt_tokens: int
    thinking: bool = False  # The template has opened a <think> block for the model.


class Logprob(msgspec.Struct, array_like=True):
    token: bytes
    logprob: float | None  # None for a prompt's first token.
    offset: int  # Where the token starts in the choice's text.


class Delta(msgspec.Struct, tag=True, omit_defaults=True):
    id: int
    choice: int
    text: str
    logprobs: list[Logprob] = []
    finish_reason: str | None = None
    tokens: int = 0  # All that the choice has generated so far.


class Tokens(msgspec.Struct, tag=True):
    id: int
    ids: list[list[int]]
    pad_id: int


class Failed(msgspec.Struct, tag=True):
    id: int
    code: str  # That of a ServingError.
    message: str
    param: str | None = None


Command = Generate | Tokenize | Cancel
Event = Accepted | Delta | Tokens | Failed
News = list[Event | Usage]  # The child sends this after every step.
