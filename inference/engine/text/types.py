"""What a language model is asked and what it answers, in no protocol's terms."""

from typing import Any

import msgspec

Json = dict[str, Any]

# What each loaded language model keeps of its responses, for later requests to continue.
MAX_TOKENIZED = 1_000_000  # The characters in a request that only tokenizes.
STORED_BYTES, STORED_SECONDS = 64 << 20, 3600


class Sampling(msgspec.Struct, frozen=True, kw_only=True):
    """These defaults apply where neither the request nor the model's files give a value."""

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


# In a message's content, this stands for the chat's image of that number.
IMAGE_MARK = "<ov_genai_image_{}>"


class Pixels(msgspec.Struct, array_like=True):
    width: int
    height: int
    rgb: bytes


class Chat(msgspec.Struct, frozen=True):
    messages: list[Json]
    tools: list[Json] = []
    variables: Json = {}
    images: list[Pixels] = []


Prompt = str | list[int] | Chat


class Logprob(msgspec.Struct, array_like=True):
    token: bytes
    logprob: float | None  # None for a prompt's first token.
    offset: int  # Where the token starts in the choice's text.


class Delta(msgspec.Struct, tag=True, omit_defaults=True):
    """New text of one choice."""

    id: int  # The request's.
    choice: int
    text: str
    logprobs: list[Logprob] = []
    finish_reason: str | None = None
    tokens: int = 0  # How many tokens the choice has generated so far.
    stop: str = ""  # The stop string that ended the choice, if one did.
    image_tokens: int = 0  # What the images have added to the prompt. It is told once, at the end.
    started_at: float = 0.0  # In the first delta: when it got a slot, by `time.monotonic`.
